"""The list of learners, a page at a time. It reads only the heads of their logs, and changes no record."""

import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from heapq import nsmallest
from typing import NamedTuple

from edformer.errors import Damaged, EdFormerError, NewerFormat, TooLarge
from edformer.migrations.learners import rough_size
from edformer.model.blocks import batched
from edformer.model.events import NO_TIME
from edformer.model.ids import tidy
from edformer.model.words import folded, matcher, reading_order
from edformer.state.fields import HEAD
from edformer.state.learner import PREFIX
from edformer.state.log import NO_EVENT, Head
from edformer.state.residents import Residents
from edformer.state.stores.store import ABSENT, Read, Store

MOST_SKIPPED = 1000
"""How many records without events a page may skip. After about that many it ends early, with a cursor."""

MOST_SEARCHED = 50_000
EVENTS_AT_ONCE = 20_000

_LEARNERS_AT_ONCE = 200
_LEAST_REFILL = 100  # the fewest records to read at once, after some were skipped
_CHECKSUM_BYTES = 4


class Listed(NamedTuple):
    learner_id: str
    events: int  # 0 only for a learner whose record cannot be read
    last_time: int | None  # of the last event


def learner_ids(store: Store) -> list[str]:
    """Every learner's id, in order."""
    return sorted(key.removeprefix(PREFIX) for key in store.keys(PREFIX))


def spellings(store: Store, learner_id: str) -> list[str]:
    """The stored ids that stand for this one. Finding untidy ones lists them all."""
    return [stored for stored in learner_ids(store) if tidy(stored) == tidy(learner_id)]


def batches(store: Store, ids: Sequence[str]) -> Iterator[list[str]]:
    """The ids in runs whose histories hold about EVENTS_AT_ONCE events together, or that of one learner."""
    for start in range(0, len(ids), _LEARNERS_AT_ONCE):
        some = ids[start : start + _LEARNERS_AT_ONCE]
        heads = store.read([Read(PREFIX + id_, [HEAD]) for id_ in some])
        sizes = {id_: _size(head) for id_, (_, [head]) in zip(some, heads, strict=True)}
        yield from batched(some, sizes.__getitem__, EVENTS_AT_ONCE)


def list_learners(
    store: Store, prefix: str, limit: int, cursor: str | None
) -> tuple[list[Listed], str | None]:
    """A page in the order of the ids' UTF-8 bytes, and the next page's cursor, or None at the end."""
    if limit < 1:
        raise EdFormerError("it must be at least 1", "limit")
    after = None if cursor is None else PREFIX + _id_in(cursor)
    page: list[Listed] = []
    skipped = 0
    while True:
        wanted = limit + 1 - len(page)  # one more tells whether a page follows
        if skipped:
            wanted = max(wanted, _LEAST_REFILL)
        keys = store.ordered_keys(PREFIX + prefix, after, wanted)
        found = _read(store, keys)
        page += found
        skipped += len(keys) - len(found)
        if len(page) > limit:
            return page[:limit], _cursor_after(page[limit - 1].learner_id)
        if len(keys) < wanted:
            return page, None
        after = keys[-1]
        if skipped >= MOST_SKIPPED:
            return page, _cursor_after(after.removeprefix(PREFIX))


def ids_to_search(store: Store, prefix: str) -> list[str]:
    if len(keys := store.ordered_keys(PREFIX + prefix, None, MOST_SEARCHED + 1)) > MOST_SEARCHED:
        raise TooLarge(f"a search looks at {MOST_SEARCHED:,} ids at most: narrow it with `prefix`", "search")
    return [key.removeprefix(PREFIX) for key in keys]


def list_among(
    store: Store, ids: Iterable[str], search: str | None, limit: int, cursor: str | None
) -> tuple[list[Listed], str | None]:
    """Like `list_learners`, for these ids. With a search, they come in the order that a person expects."""
    order, matches = (lambda id_: (id_, id_)) if search is None else reading_order, matcher(search or "")
    places = [order(id_) for id_ in ids if matches(folded(id_))]
    after = ("", "") if cursor is None else order(_id_in(cursor))
    found = [id_ for _, id_ in nsmallest(limit + 1, (place for place in places if place > after))]
    page = _read(store, [PREFIX + id_ for id_ in found[:limit]])
    return page, _cursor_after(found[limit - 1]) if len(found) > limit else None


def _read(store: Store, keys: Sequence[str]) -> list[Listed]:
    listed = []
    for key, (version, [stored]) in zip(keys, store.read([Read(key, [HEAD]) for key in keys]), strict=True):
        if version == ABSENT and not stored:
            continue
        learner_id = key.removeprefix(PREFIX)
        try:
            events, time = _ending(store, learner_id, Head.of({HEAD: stored}))
        except (Damaged, NewerFormat):  # the learner is still listed, so that they can be restored or erased
            listed.append(Listed(learner_id, 0, None))
            continue
        if events:
            listed.append(Listed(learner_id, events, None if time == NO_TIME else time))
    return listed


def _ending(store: Store, learner_id: str, head: Head | None) -> tuple[int, int]:
    """The number of events and the last one's time. Where the head lacks them, the log is read."""
    if head and head.void == NO_EVENT:
        return head.events, head.last_time
    with Residents(store).hold([learner_id]) as [learner]:
        return len(learner.checked().history), learner.history.last_time()


def _size(stored: bytes | None) -> int:
    with suppress(EdFormerError):
        return head.events if (head := Head.of({HEAD: stored})) else rough_size(stored or b"")
    return 0


def _cursor_after(learner_id: str) -> str:
    """The cursor has a checksum, so that one that was cut short is refused and not read as another."""
    text = learner_id.encode("utf-8", "surrogatepass")
    return urlsafe_b64encode(zlib.crc32(text, 1).to_bytes(_CHECKSUM_BYTES) + text).decode().rstrip("=")


def _id_in(cursor: str) -> str:
    with suppress(ValueError):
        learner_id = urlsafe_b64decode(cursor + "==")[_CHECKSUM_BYTES:].decode("utf-8", "surrogatepass")
        if _cursor_after(learner_id) == cursor:
            return learner_id
    raise EdFormerError("it must be the `next` of an earlier page of learners, unchanged", "cursor")
