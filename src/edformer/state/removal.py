"""Erasing a learner, and removing one event."""

from collections.abc import Callable
from functools import partial

import orjson

from edformer.errors import Damaged, NotFound, Unavailable
from edformer.model.times import now_ms
from edformer.state import groups
from edformer.state.fields import HEAD
from edformer.state.groups import Group
from edformer.state.learner import PREFIX, Learner
from edformer.state.residents import ATTEMPTS, KEEPS_CHANGING, Residents
from edformer.state.stores.store import ABSENT, Read, Store, Write

ERASED = "e:"
"""With a learner's random key, it names their erasure in the index of changes. Their id is not kept."""

_GROUPS_AT_ONCE = 1000


def erase_learner(store: Store, learner_id: str) -> None:
    """Erases the learner's record, and their id from every live group.

    All groups are searched, since a request that failed may have written its group and not its learners. The
    record is erased first, so a request that writes a group after the search also creates the learner again.
    """
    _until_written(store, lambda: [_erasure(store, learner_id)])
    keys = list(store.keys(groups.PREFIX))
    for start in range(0, len(keys), _GROUPS_AT_ONCE):
        _until_written(store, partial(_blanked, store, keys[start : start + _GROUPS_AT_ONCE], learner_id))
    _purge(store, learner_id)


def remove_event(store: Store, residents: Residents, learner_id: str, row: int) -> None:
    """Writes a new log without the event. A 404 is confirmed too, since a repeat takes it for success."""
    found = False

    def remove(learner: Learner) -> None:
        nonlocal found
        if found := (number := learner.checked().history.find(row)) is not None:
            learner.remove(number)

    residents.change([learner_id], remove)
    residents.change([learner_id], lambda _: None)  # it writes the new log, unless another worker has
    _purge(store, learner_id)
    if not found:
        raise NotFound("this learner has no such event", "row_id")


def _until_written(store: Store, writes: Callable[[], list[Write]]) -> None:
    if not any(all(store.write(writes())) for _ in range(ATTEMPTS)):
        raise Unavailable(KEEPS_CHANGING)


def _erasure(store: Store, learner_id: str) -> Write:
    [(version, [head])] = store.read([Read(key := PREFIX + learner_id, [HEAD])])
    user_key = (head or b"")[2:10]  # it has this place in every format
    return Write(key, version, ABSENT, {}, None, (ERASED + user_key.hex(), now_ms()) if user_key else None)


def _blanked(store: Store, keys: list[str], learner_id: str) -> list[Write]:
    naming: list[tuple[Group, groups.Places]] = []
    writes = []
    for group in groups.read(store, keys):
        if isinstance(group.content, Damaged):  # it is of no use, and may hold the learner's id
            writes.append(Write(group.key, group.version, ABSENT, {}))
        elif any(place and place[0] == learner_id for place in group.places() or ()):
            naming.append((group, group.places() or ()))
    if naming:  # a learner who has come again since the erasure keeps the places of their new events
        with Residents(store).hold([learner_id]) as [again]:
            for group, places in naming:
                kept = [
                    place
                    if place and (place[0] != learner_id or again.history.find(place[1]) is not None)
                    else None
                    for place in places
                ]
                writes.append(group.write(kept, None))
    return writes


def _purge(store: Store, learner_id: str) -> None:
    """Leaves nothing in the store's files of what was removed from the learner, groups or classes."""
    store.purge([(PREFIX + learner_id).encode(), orjson.dumps(learner_id)])
