"""The back-end protocol: what runs a model's network, and keeps the attention cache that its steps read."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from edformer.features.packing import Scores
from edformer.features.specification import Tokens
from edformer.features.tags import TagSets
from edformer.model.folder import ModelFolder


class Step(NamedTuple):
    """New tokens that continue the first `known` tokens of a cache slot."""

    tokens: Tokens
    slot: int
    known: int


class Backend(Protocol):
    """It takes work of any size, and pads or cuts it as it needs. Scores have a row for each token given.

    Calls may come from several threads, and no two at once name the same slot, except SPARE.
    """

    @property
    def slots(self) -> int:
        """How many windows its cache holds, with SPARE."""

    def warm(self) -> None:
        """Does whatever would otherwise make a first call slow."""

    def windows(self, windows: Sequence[Tokens], slots: Sequence[int] | None = None) -> list[Scores]:
        """Scores whole windows, and keeps each in its slot."""

    def steps(self, steps: Sequence[Step]) -> list[Scores]:
        """Scores new tokens, and adds them to their slots."""

    def candidates(self, step: Step) -> Scores:
        """Scores each token as the only one that continues the slot, which stays as it is."""

    def clear(self, slot: int) -> None: ...


def open_backend(folder: ModelFolder, tag_sets: TagSets, cache_bytes: int = 0, bulk: bool = False) -> Backend:
    """`bulk` promises that windows come in great numbers, and that nobody waits for a single one."""
    from edformer.inference.tensorflow.backend import TensorFlowBackend  # it takes seconds to import

    return TensorFlowBackend(folder, tag_sets, cache_bytes, bulk)
