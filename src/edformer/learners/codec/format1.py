"""Reads a learner of format 1, who is written in the current format at their next change or rebuild.

Its tail has no checksum, so damage there shows only where it breaks the layout or gives an impossible value.
"""

import struct
import zlib
from itertools import pairwise

import numpy as np
import orjson

from edformer.events import LECTURE, MAX_OPTIONS, QUESTION, UNKNOWN, Events
from edformer.ids import FIRST_HASHED, NO_ID, code_of
from edformer.learners.codec.events import GROUPS, HEAD, PAGE_BYTES, PAGES, TEXTS, Tail, decode_groups
from edformer.learners.codec.fields import Fields, damaged
from edformer.learners.history import ENTRY, History, id_texts

_HEAD = struct.Struct("<H8sQI")  # the format's version, birth, sealed events, chunks
_LEAST_TAIL = 65  # events, once any are sealed
_RANGES = {
    "row": (0, None),
    "content": (0, None),
    "container": (NO_ID, None),
    "kind": (QUESTION, LECTURE),
    "outcome": (UNKNOWN, 1),
    "option": (UNKNOWN, MAX_OPTIONS - 1),
    "prior_explanation": (UNKNOWN, 1),
}


def is_format_1(fields: Fields) -> bool:
    head = fields.get(HEAD) or b""
    return len(head) == _HEAD.size and head.startswith(b"\1\0")


def sealed_events(fields: Fields) -> int:
    return int(_HEAD.unpack(fields[HEAD] or b"")[2])


def decode_whole(fields: Fields) -> Tail:
    """All the learner's events, as a tail that starts with the first."""
    _, birth, sealed, chunks = _HEAD.unpack(fields[HEAD] or b"")
    history = History(0, bytearray(), [])
    for number in range(chunks):
        try:
            chunk = zlib.decompress(fields.get(f"c{number}") or b"")
        except zlib.error:
            raise damaged(f"field c{number} is missing or cannot be decompressed") from None
        stop = 4 + int.from_bytes(chunk[:4], "little") * ENTRY.itemsize
        _extend(history, chunk[4:stop], chunk[stop:])
    if history.stop != sealed:
        raise damaged(f"it has {history.stop} sealed events where {sealed} were written")

    pages = [fields.get(page) or b"" for page in PAGES]
    packed = b"".join(pages)
    gap = any(later and len(page) != PAGE_BYTES for page, later in pairwise(pages))
    if gap or len(packed) % ENTRY.itemsize or (sealed and len(packed) < _LEAST_TAIL * ENTRY.itemsize):
        raise damaged(f"the pages of its tail have {', '.join(str(len(page)) for page in pages)} bytes")
    _extend(history, packed, fields.get(TEXTS) or b"")
    return Tail(birth, history, decode_groups(fields.get(GROUPS) or b""), 0)


def _extend(history: History, packed: bytes, texts: bytes) -> None:
    """`texts` are those of the hashed ids, in no order: JSON strings, each followed by a comma."""
    events = History(0, bytearray(packed), []).events()
    _check(events)
    codes = np.column_stack([events["row"], events["content"], events["container"]])
    try:
        names = {code_of(text): text for text in orjson.loads(b"[%s]" % texts[:-1])}
        history.texts += [id_texts(own, names) if max(own) >= FIRST_HASHED else b"" for own in codes.tolist()]
    except (orjson.JSONDecodeError, KeyError):
        raise damaged("the text of an id is missing") from None
    history.packed += packed


def _check(events: Events) -> None:
    for name, (least, most) in _RANGES.items():
        if (events[name].clip(least, most) != events[name]).any():
            raise damaged(f"an event has an impossible {name}")
