"""A learner's events as fields. They do not depend on any model.

The latest events are the tail, which every request reads. Older ones are sealed into compressed chunks, which
are read only when an old event is wanted.
"""

import os
import struct
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from edformer.errors import NewerFormat
from edformer.learners.codec.buckets import BITMAP_BYTES
from edformer.learners.codec.fields import Changes, Fields, checksum, damaged, intact, with_checksum
from edformer.learners.history import ENTRY, History

FORMAT_VERSION = 2
CHUNK_EVENTS = 64

HEAD, TEXTS, GROUPS = "h", "n", "g"
PAGES = ("t0", "t1", "t2", "t3")  # the tail is paged, so that adding an event rewrites little
FIELDS = (HEAD, TEXTS, GROUPS, *PAGES)
PAGE_BYTES = 32 * ENTRY.itemsize  # but the last page takes all the rest

# The format's version, birth, sealed events, the bitmap of their index, the tail's events and its checksum.
# Later formats too must begin with their version and end in a checksum, which tells them from damage.
_HEAD = struct.Struct(f"<H8sQ{BITMAP_BYTES}sI8s")
_GROUP = struct.Struct("<qd")  # its code, and when it will have expired


class Tail(NamedTuple):
    """What every request reads."""

    birth: bytes
    history: History
    other_groups: Mapping[int, float]
    rows_bitmap: int


def birth_of(head: bytes) -> bytes:
    return head[2:10]


def new_tail() -> Tail:
    return Tail(os.urandom(8), History(0, bytearray(), []), {}, 0)


def decode_tail(fields: Fields) -> Tail:
    head = intact(fields, HEAD)
    version = int.from_bytes((fields.get(HEAD) or b"")[:2], "little")
    if head is None:
        later = f" (or it has format version {version}: upgrade EdFormer)" if version > FORMAT_VERSION else ""
        raise damaged(f"field {HEAD} is missing or fails its checksum{later}")
    if version > FORMAT_VERSION:
        raise NewerFormat("the learner's stored history", version, FORMAT_VERSION)
    _, birth, sealed, bitmap, count, expected = _HEAD.unpack(head)
    packed = bytearray().join([fields.get(page) or b"" for page in PAGES])
    texts, groups = fields.get(TEXTS) or b"", fields.get(GROUPS) or b""
    if len(packed) != count * ENTRY.itemsize:
        raise damaged(f"its tail has {len(packed)} bytes where {count * ENTRY.itemsize} were written")
    if checksum(HEAD, packed + texts + groups) != expected:
        raise damaged("its tail fails its checksum")
    history = History(sealed, packed, _split(texts, count))
    return Tail(birth, history, decode_groups(groups), int.from_bytes(bitmap))


def encode_tail(tail: Tail) -> Changes:
    birth, history, other_groups, bitmap = tail
    packed, texts = bytes(history.packed), _joined(history.texts)
    groups = b"".join([_GROUP.pack(*group) for group in other_groups.items()])
    own = checksum(HEAD, packed + texts + groups)
    head = _HEAD.pack(
        FORMAT_VERSION, birth, history.start, bitmap.to_bytes(BITMAP_BYTES), len(history.texts), own
    )
    return {
        HEAD: with_checksum(HEAD, head),
        TEXTS: texts or None,
        GROUPS: groups or None,
        PAGES[0]: packed[:PAGE_BYTES] or None,
        PAGES[1]: packed[PAGE_BYTES : 2 * PAGE_BYTES] or None,
        PAGES[2]: packed[2 * PAGE_BYTES : 3 * PAGE_BYTES] or None,
        PAGES[3]: packed[3 * PAGE_BYTES :] or None,
    }


def decode_groups(groups: bytes) -> dict[int, float]:
    if len(groups) % _GROUP.size:
        raise damaged(f"field {GROUPS} has {len(groups)} bytes")
    return dict(_GROUP.iter_unpack(groups))


def chunk_fields(start: int, stop: int) -> list[str]:
    """Those that hold the sealed events `start:stop`."""
    return [f"c{number}" for number in range(start // CHUNK_EVENTS, -(-stop // CHUNK_EVENTS))]


def decode_history(fields: Fields, tail: History, start: int, stop: int) -> History:
    """The events `start:stop`, from the chunks and the tail."""
    if start >= tail.start:
        return tail.part(start, stop)
    history = History(start - start % CHUNK_EVENTS, bytearray(), [])
    for name in chunk_fields(start, min(stop, tail.start)):
        if (compressed := intact(fields, name)) is None:
            raise damaged(f"field {name} is missing or fails its checksum")
        chunk = zlib.decompress(compressed)
        history.packed += chunk[: CHUNK_EVENTS * ENTRY.itemsize]
        history.texts += _split(chunk[CHUNK_EVENTS * ENTRY.itemsize :], CHUNK_EVENTS)
    if stop > tail.start:
        history.packed += tail.packed
        history.texts += tail.texts
    return history if (history.start, history.stop) == (start, stop) else history.part(start, stop)


def encode_chunks(history: History, stop: int) -> Changes:
    """The history's events before `stop`. That and its start are multiples of CHUNK_EVENTS."""
    changes: Changes = {}
    for start, name in zip(
        range(history.start, stop, CHUNK_EVENTS), chunk_fields(history.start, stop), strict=True
    ):
        chunk = history.part(start, start + CHUNK_EVENTS)
        changes[name] = with_checksum(name, zlib.compress(chunk.packed + _joined(chunk.texts), 1))
    return changes


def _joined(texts: list[bytes]) -> bytes:
    """A line for each event, since JSON escapes line breaks. Empty lines at the end are left out."""
    return b"\n".join(texts).rstrip(b"\n")


def _split(texts: bytes, count: int) -> list[bytes]:
    lines = texts.split(b"\n") if texts else []
    return lines + [b""] * (count - len(lines))
