"""The ORDERED keys as one sorted set, since Redis keeps its keys in no order.

All scores are 0, so members sort by their bytes. The records are the truth: the index may be deleted at any
time, and `rebuild` makes it again. A marker in the same set says that the index is complete, so the marker is
lost together with it. Markers begin with bytes that UTF-8 never uses, and so sort after every key.

A second sorted set is the index of changes, with times as its scores.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from edformer.model.times import now_ms
from edformer.state.stores.redis.durability import Durability
from edformer.state.stores.redis.keys import STEP, Names, scan
from edformer.state.stores.redis.nodes import Command, Nodes, checked
from edformer.state.stores.redis.scripts import NOTE
from edformer.state.stores.store import ORDERED

BEGUN, COMPLETE = b"\xfe", b"\xff"
"""The first bytes of the markers of a rebuild that has begun, and of an index that has every key."""

# ARGV: the marker that must still be there, and the one that replaces all markers.
_REPLACE_MARKER = b"""
if redis.call('ZREM', KEYS[1], ARGV[1]) == 0 then return 0 end
redis.call('ZREMRANGEBYLEX', KEYS[1], '[\\254', '+')
return redis.call('ZADD', KEYS[1], 0, ARGV[2])
"""


def member(key: str) -> bytes:
    return key.encode("utf-8", "surrogatepass")


def _keys(members: Sequence[bytes]) -> list[str]:
    return [one.decode("utf-8", "surrogatepass") for one in members]


class Index:
    def __init__(self, nodes: Nodes, names: Names) -> None:
        self._nodes, self._names, self._name = nodes, names, names.index

    def page(self, prefix: str, after: str | None, limit: int) -> list[str] | None:
        """A page of keys, or None unless the index was complete both before and after they were read."""
        complete = ("ZRANGE", self._name, b"[" + COMPLETE, "+", "BYLEX")
        earlier, found, later = self._run(complete, self._range(prefix, after, limit), complete)
        return _keys(found) if earlier and later else None

    def rebuild(self, seconds: float) -> None:
        """Makes the index agree with the records, and marks it complete unless that takes too long.

        Other workers may write or rebuild meanwhile. If this rebuild is cut short, what it has added stays.
        """
        deadline, begun = time.monotonic() + seconds, BEGUN + os.urandom(8)
        self._run(("ZADD", self._name, 0, begun))
        for wrong in self._disagreements():
            if time.monotonic() > deadline:
                return
            self.settle(wrong)
        self._run(("EVAL", _REPLACE_MARKER, "1", self._name, begun, COMPLETE))

    def add(
        self, keys: Sequence[str], noted: Sequence[tuple[str, int]], durability: Durability | None
    ) -> None:
        commands: list[Command] = []
        if keys:
            commands.append(("ZADD", self._name, *(part for key in keys for part in (0, member(key)))))
        if noted:
            pairs = (part for name, moment in noted for part in (moment, member(name)))
            commands.append(("EVAL", NOTE, 1, self._names.changes, *pairs))
        if commands:
            checked(self._nodes.run([self._name] * len(commands), commands, durability))

    def changed_since(self, moment: int) -> list[tuple[str, int]]:
        [found] = self._run(("ZRANGE", self._names.changes, moment, "+inf", "BYSCORE", "WITHSCORES"))
        return list(zip(_keys(found[::2]), map(int, map(float, found[1::2])), strict=True))

    def settle(self, existing: Mapping[str, bool]) -> None:
        """Adds or removes each key, by whether its record existed a moment ago.

        The record may have been made or erased since. So whoever changes an entry checks the record again,
        and the last to change either one leaves the two in agreement.
        """
        while self._change(existing):
            now = self.existing(list(existing))
            existing = {key: exists for key, exists in now.items() if exists != existing[key]}

    def existing(self, keys: Sequence[str]) -> dict[str, bool]:
        """Whether each key has a record."""
        names = list(map(self._names.of, keys))
        replies = checked(self._nodes.run(names, [("EXISTS", name) for name in names])) if keys else []
        return dict(zip(keys, map(bool, replies), strict=True))

    def _disagreements(self) -> Iterator[dict[str, bool]]:
        """Yields, in batches, the entries that have no record, and then the records that have no entry."""
        after = None
        while keys := _keys(self._run(self._range(ORDERED, after, STEP))[0]):
            yield {key: False for key, exists in self.existing(keys).items() if not exists}
            after = keys[-1]
        with closing(scan(self._nodes, self._names, ORDERED)) as steps:
            for keys in steps:
                [scores] = self._run(("ZMSCORE", self._name, *map(member, keys))) if keys else [[]]
                yield {key: True for key, score in zip(keys, scores, strict=True) if score is None}

    def _range(self, prefix: str, after: str | None, limit: int) -> Command:
        start = member(prefix) if after is None else max(member(prefix), member(after) + b"\0")
        return ("ZRANGE", self._name, b"[" + start, b"(" + member(prefix) + BEGUN, "BYLEX", "LIMIT", 0, limit)

    def _change(self, existing: Mapping[str, bool]) -> bool:
        """Adds or removes the keys' entries, and returns whether that changed the index of ids.

        An erasure may have taken a new record's change out of the other index, so that is noted again.
        """
        commands: list[Command] = []
        if added := [member(key) for key, exists in existing.items() if exists]:
            for name, score in (self._name, 0), (self._names.changes, now_ms()):
                commands.append(("ZADD", name, *(part for one in added for part in (score, one))))
        if removed := [member(key) for key, exists in existing.items() if not exists]:
            commands += ("ZREM", self._name, *removed), ("ZREM", self._names.changes, *removed)
        return any(self._run(*commands)[::2])

    def _run(self, *commands: Command) -> list[Any]:
        return checked(self._nodes.run([self._name] * len(commands), commands)) if commands else []
