"""Stores every learner of an earlier format as a log."""

from collections.abc import Callable

from edformer.errors import EdFormerError
from edformer.state.directory import batches, learner_ids
from edformer.state.learner import Learner
from edformer.state.residents import Residents
from edformer.state.stores.store import Store


def convert_all(store: Store, on_damaged: Callable[[EdFormerError], None]) -> int:
    """Returns how many it converted. Each is written atomically, so a run may be cut short."""
    converted = set()

    def note(learner: Learner) -> None:
        if learner.is_readable(on_damaged) and learner.is_outdated:
            converted.add(learner.id)

    for some in batches(store, learner_ids(store)):
        Residents(store).change(some, note, converting=True)
    return len(converted)
