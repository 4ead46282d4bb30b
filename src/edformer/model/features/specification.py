"""What a model is told of each event. A model folder carries its own specification, as data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from edformer.model.attributes import Role
from edformer.model.features.attribute_inputs import Attribute
from edformer.model.features.window import WindowRule

Tokens = NDArray[np.float32]
"""[events, columns]. Ids are far below 2**24, so float32 holds them exactly."""

Kind = Literal["count", "ratio", "id", "tags"]
"""
count: never negative; the network takes its logarithm. Times, in seconds, are counts.
ratio: of the order of one.
id: a row of an embedding, where 0 stands for none or unknown.
tags: the number of a set of tags in the model's `TagSets`. It is the last column.
"""
KINDS: tuple[Kind, ...] = get_args(Kind)

_Array = TypeVar("_Array", bound=Any)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    encoder: bool  # whether the encoder reads it; the decoder reads every count and ratio


@dataclass(frozen=True)
class Specification:
    """A model's inputs and window rule. A version's meaning never changes once it is released."""

    version: int
    window: WindowRule
    columns: tuple[Column, ...]  # in the order of KINDS
    attributes: tuple[Attribute, ...] = ()  # those that are known before the answer come first
    groups: tuple[str, ...] = ()  # the attributes by which questions are grouped

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        columns = tuple(Column(**column) for column in data["columns"])
        attributes = tuple(map(Attribute.from_json, data.get("attributes", ())))
        return cls(
            data["version"], WindowRule(**data["window"]), columns, attributes, tuple(data.get("groups", ()))
        )

    @property
    def roles(self) -> dict[str, Role]:
        roles: dict[str, Role] = dict.fromkeys(self.groups, "question")
        return roles | {
            one.name: "before" if one.before else "after" for one in self.attributes if one.name is not None
        }

    def index(self, name: str) -> int:
        """The column's place in a token."""
        return [column.name for column in self.columns].index(name)

    def of_kind(self, kind: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    def place(self, name: str) -> int:
        """The column's place among those of its kind, and so in the network's input that holds them."""
        kind = self.columns[self.index(name)].kind
        return [column.name for column in self.of_kind(kind)].index(name)

    def split(self, tokens: _Array) -> tuple[_Array, _Array, _Array]:
        """Counts, ratios and ids, from a NumPy array or a tensor of tokens whose tags are listed."""
        ratios, ids = self._starts
        return tokens[..., :ratios], tokens[..., ratios:ids], tokens[..., ids:]

    @cached_property
    def _starts(self) -> tuple[int, int]:
        counts = len(self.of_kind("count"))
        return counts, counts + len(self.of_kind("ratio"))
