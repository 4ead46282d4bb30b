"""The back-end protocol: what runs a model's network, and keeps the attention cache that its steps read."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from edformer.model.features.packing import Scores
from edformer.model.features.specification import Tokens
from edformer.model.features.tags import TagSets


class Step(NamedTuple):
    """New tokens that continue the first `known` tokens of a cache slot. With none, they begin a window."""

    tokens: Tokens
    slot: int
    known: int
    wanted: int  # how many of the tokens, from the last, are to be scored


class Backend(Protocol):
    """Runs a model's network. It takes work of any size, and pads or splits it as it needs.

    Calls may come from several threads, and no two at once name the same slot, except SPARE.
    """

    @property
    def slots(self) -> int:
        """How many slots the attention cache has, counting SPARE."""

    @property
    def slot_bytes(self) -> int: ...

    @property
    def attends(self) -> bool:
        """Whether a token's scores depend on the other tokens of its window."""

    @property
    def tag_sets(self) -> TagSets: ...

    def use(self, tag_sets: TagSets) -> None:
        """Takes sets of tags that begin with those that it has."""

    def warm(self) -> None:
        """Does whatever would otherwise make a first call slow."""

    def windows(self, windows: Sequence[Tokens]) -> list[Scores]:
        """Scores every token of whole windows, and keeps nothing."""

    def steps(self, steps: Sequence[Step]) -> list[Scores]:
        """Scores the tokens that are wanted, and adds all the steps' tokens to their slots."""

    def candidates(self, tokens: Tokens, slot: int, known: int) -> Scores:
        """Scores each token as the only one that continues the slot, which stays as it is."""

    def clear(self, slot: int) -> None: ...
