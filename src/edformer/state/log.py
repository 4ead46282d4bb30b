"""A learner's log, as the fields of a record. It does no I/O.

The log is a sequence of entries, each of which is an event as it stood after it was shown, answered or
corrected. The last entry of an event counts. A write appends one field, named by its place from `0`. Once
there are enough of those, they are sealed into a compressed segment, named from `s0`, that holds only each
event's last entry. A hash runs through all the fields in order, so it notices damage, and also shows whether
a log continues the one that a worker has read.
"""

import os
import struct
from collections.abc import Collection, Sequence
from typing import NamedTuple

import lz4.block
import numpy as np
from xxhash import xxh3_64_intdigest

from edformer.errors import NewerFormat
from edformer.model.events import NO_TIME
from edformer.state.entries import ENTRY, PACKED, Entry, taken
from edformer.state.fields import HEAD, Changes, Fields, damaged, intact, with_checksum
from edformer.state.history import History
from edformer.state.lines import Lines

FORMAT_VERSION = 4
MOST_APPENDS = 64  # the most fields that are not sealed, and the most events in them
NO_EVENT = -1

_APPENDS = [str(number) for number in range(MOST_APPENDS)]
_HEAD, _COUNT, _SIZE = struct.Struct("<H8sqqIqIIQi"), struct.Struct("<I"), ENTRY.itemsize


class Head(NamedTuple):
    """It is stored after the format's version. A later format must keep that first and the checksum last."""

    user_key: bytes  # random, so it stands for the learner without saying who they are
    begun: int  # when the log was written anew, after a removal or from a backup, or else NO_TIME
    changed: int  # when an event last changed, or NO_TIME
    events: int
    last_time: int  # of the last event
    segments: int
    appends: int
    chain: int  # the hash of the segments and the appended fields
    void: int = NO_EVENT  # the number of a removed event, which the next write leaves out of a new log

    @classmethod
    def new(cls, user_key: bytes | None = None, begun: int = NO_TIME) -> "Head":
        return cls(user_key or os.urandom(8), begun, NO_TIME, 0, NO_TIME, 0, 0, 0)

    @classmethod
    def of(cls, fields: Fields) -> "Head | None":
        """None for a learner of an earlier format. Raises `Damaged` or `NewerFormat`."""
        stored = fields.get(HEAD) or b""
        if 0 < (version := int.from_bytes(stored[:2], "little")) < FORMAT_VERSION:
            return None
        if (content := intact(fields, HEAD)) is None:
            later = f" (it claims format version {version}; if that is true, upgrade EdFormer)"
            raise damaged(
                f"field {HEAD}, of {len(stored)} bytes, fails its checksum"
                + later * (version > FORMAT_VERSION)
            )
        if version > FORMAT_VERSION:
            raise NewerFormat("the learner's stored history", version, FORMAT_VERSION)
        return cls._make(_HEAD.unpack(content)[1:])

    def field_names(self) -> list[str]:
        return [*(f"s{number}" for number in range(self.segments)), *_APPENDS[: self.appends]]


class Log:
    """Where a log ends, and what is needed to append to it."""

    __slots__ = "_sealed_chain", "_unsealed", "head"

    def __init__(self, head: Head) -> None:
        self.head, self._sealed_chain, self._unsealed = head, 0, set[int]()  # the numbers of events

    @classmethod
    def read(cls, head: Head, fields: Fields) -> tuple["Log", History]:
        log, chain, values = cls(head), 0, [fields.get(name) or b"" for name in head.field_names()]
        for at, value in enumerate(values, 1):
            chain = xxh3_64_intdigest(value, chain)
            if at == head.segments:
                log._sealed_chain = chain
        if chain != head.chain:
            raise damaged(f"its log, of {sum(map(len, values))} bytes, fails its checksum")
        packed, lines = _opened(
            [*map(lz4.block.decompress, values[: head.segments]), *values[head.segments :]]
        )
        numbers, last = np.frombuffer(packed, ENTRY)["number"], np.zeros(head.events, np.intp)
        np.maximum.at(last, numbers, np.arange(len(numbers)))
        unsealed = sum(_COUNT.unpack_from(value)[0] for value in values[head.segments :])
        log._unsealed.update(numbers[len(numbers) - unsealed :].tolist())
        history = History()
        history.extend(taken(packed, last), Lines.chosen_from(lines, last))
        return log, history

    def fields_up_to(self, later: Head) -> list[str] | None:
        """The fields to read to catch up with a later head, or None if the whole log must be read."""
        own = self.head
        if later[:2] != own[:2] or later.segments != own.segments or later.appends < own.appends:
            return None
        return _APPENDS[own.appends : later.appends] if later.void == NO_EVENT else None

    def catch_up(self, later: Head, values: Sequence[bytes | None], history: History) -> bool:
        """Applies the values of `fields_up_to`. False, with nothing changed, unless they lead to `later`."""
        chain, blocks = self.head.chain, [value or b"" for value in values]
        for block in blocks:
            chain = xxh3_64_intdigest(block, chain)
        if chain != later.chain:
            return False
        packed, lines = _opened(blocks)
        for entry, line in zip(
            map(Entry._make, PACKED.iter_unpack(packed)), lines.split(b"\n"), strict=False
        ):
            history.put(entry, line)
            self._unsealed.add(entry.number)
        self.head = later
        return True

    def append(self, history: History, numbers: Collection[int], changed: int) -> Changes:
        """The fields that append these events as they now stand. The log then counts them as written."""
        user_key, begun, _, _, _, segments, appends, chain, void = self.head
        self._unsealed.update(numbers)
        changes: Changes = {}
        if appends == MOST_APPENDS or len(self._unsealed) > MOST_APPENDS:
            changes = dict.fromkeys(_APPENDS[:appends])
            changes[f"s{segments}"] = value = lz4.block.compress(_block(history, self._unsealed))
            chain = self._sealed_chain = xxh3_64_intdigest(value, self._sealed_chain)
            segments, appends, self._unsealed = segments + 1, 0, set()
        elif numbers:
            changes[_APPENDS[appends]] = value = _block(history, numbers)
            appends, chain = appends + 1, xxh3_64_intdigest(value, chain)
        self.head = head = Head(
            user_key, begun, changed, len(history), history.last_time(), segments, appends, chain, void
        )
        changes[HEAD] = with_checksum(HEAD, _HEAD.pack(FORMAT_VERSION, *head))
        return changes


def _block(history: History, numbers: Collection[int]) -> bytes:
    """How many events there are, their entries, and a line for each."""
    packed, parts, lines = history.packed, [_COUNT.pack(len(numbers))], []
    for number in sorted(numbers):
        parts.append(packed[number * _SIZE : (number + 1) * _SIZE])  # type: ignore[arg-type]
        lines.append(history.lines[number])
    return b"".join(parts) + b"\n".join(lines) + b"\n"


def _opened(blocks: Sequence[bytes]) -> tuple[bytes, bytes]:
    """The entries of all the blocks, and their lines."""
    entries, texts = [], []
    for block in (memoryview(one) for one in blocks):
        end = _COUNT.size + _SIZE * _COUNT.unpack_from(block)[0]
        entries.append(block[_COUNT.size : end])
        texts.append(block[end:])
    return b"".join(entries), b"".join(texts)
