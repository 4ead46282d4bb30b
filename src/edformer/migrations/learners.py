"""Reads learners of formats 1 to 3. Each is stored as a log when they are next written, or by `migrate`.

All three keep the latest events in a tail, and older ones in compressed chunks. The tail of format 1 has no
checksum, so damage there shows only where it breaks the layout or gives an impossible value. Format 3 adds
the time spent on each question to format 2. Their other fields can be computed again, and are not read.
"""

import math
import struct
import zlib
from itertools import pairwise

import numpy as np
import orjson
from xxhash import xxh3_64_digest

from edformer.model.events import EVENT, LECTURE, MAX_OPTIONS, QUESTION, UNKNOWN, Event, Events, blank_details
from edformer.model.ids import FIRST_HASHED, NO_ID, code_of
from edformer.state.entries import entries_of, line_of
from edformer.state.fields import HEAD, Fields, damaged, intact
from edformer.state.history import History
from edformer.state.lines import Lines

_ENTRY = np.dtype([("event", EVENT), ("prediction", "<f4"), ("group", "<i8")])
_SIZE = _ENTRY.itemsize
_CHUNK_EVENTS = 64

_HEAD_1 = struct.Struct("<H8sQI")  # the format's version, birth, sealed events, chunks
_PAGES, _TEXTS = ("t0", "t1", "t2", "t3"), "n"
_PAGE_BYTES = 32 * _SIZE  # but the last page takes all the rest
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

# The version, birth, sealed events, a bitmap, the checksum of the field `t`, and the sizes in bytes of `t`,
# of the latest events and of the groups. Then come those two, in format 3 some sums, and a line for each
# event.
_HEAD_2 = struct.Struct("<H8sQ16s8sIII")
_SUMS_BYTES = 40

_Timing = tuple[float | None, bool]  # the ms spent, and whether `prior_elapsed` was derived
_Decoded = tuple[
    bytes, dict[int, str], dict[int, _Timing]
]  # the entries, the ids' texts, and timings by index


def rough_size(head: bytes) -> int:
    """About how many events the learner has."""
    return int.from_bytes(head[10:18], "little") + 2 * _CHUNK_EVENTS


def converted_learner(fields: Fields) -> tuple[bytes, History]:
    """The learner's random key and their history. Raises `Damaged`."""
    head = fields.get(HEAD) or b""
    is_first = len(head) == _HEAD_1.size and head.startswith(b"\1\0")
    packed, names, timings = _format_1(fields) if is_first else _format_2_or_3(fields)
    stored = np.frombuffer(packed, _ENTRY)
    details = blank_details(stored["event"])
    details["served"] = stored["prediction"]
    for index, (elapsed, derived) in timings.items():
        details["elapsed"][index] = math.nan if elapsed is None else elapsed
        details["derives"][index] |= derived
    events, history = list(map(Event._make, stored["event"].tolist())), History()
    if any(code >= FIRST_HASHED and code not in names for event in events for code in event[:3]):
        raise damaged("the text of an id is missing")
    history.extend(
        entries_of(stored["event"], details), Lines(line_of(event, names, None) for event in events)
    )
    return head[2:10], history


def _format_1(fields: Fields) -> _Decoded:
    _, _, sealed, chunks = _HEAD_1.unpack(fields[HEAD] or b"")
    packed, texts = bytearray(), bytearray()
    for number in range(chunks):
        try:
            chunk = zlib.decompress(fields.get(f"c{number}") or b"")
        except zlib.error:
            raise damaged(f"field c{number} is missing or cannot be decompressed") from None
        stop = 4 + int.from_bytes(chunk[:4], "little") * _SIZE
        packed += chunk[4:stop]
        texts += chunk[stop:]
    if len(packed) != sealed * _SIZE:
        raise damaged(f"it has {len(packed) // _SIZE} sealed events where {sealed} were written")

    pages = [fields.get(page) or b"" for page in _PAGES]
    tail = b"".join(pages)
    gap = any(later and len(page) != _PAGE_BYTES for page, later in pairwise(pages))
    if gap or len(tail) % _SIZE or (sealed and len(tail) < _LEAST_TAIL * _SIZE):
        raise damaged(f"the pages of its tail have {', '.join(str(len(page)) for page in pages)} bytes")
    _check(np.frombuffer(packed + tail, _ENTRY)["event"])
    try:  # the texts are JSON strings in no order, each followed by a comma
        ids = orjson.loads(b"[%s]" % (texts + (fields.get(_TEXTS) or b""))[:-1])
    except orjson.JSONDecodeError:
        raise damaged("the text of an id is missing") from None
    return bytes(packed + tail), {code_of(text): text for text in ids}, {}


def _format_2_or_3(fields: Fields) -> _Decoded:
    head, pages = intact(fields, HEAD), fields.get("t") or b""
    if head is None:
        raise damaged(f"field {HEAD} fails its checksum")
    version, _, sealed, _, checksum, _, latest_bytes, group_bytes = _HEAD_2.unpack_from(head)
    if checksum != xxh3_64_digest(pages):
        raise damaged("field t fails its checksum")
    parts = []
    for number in range(sealed // _CHUNK_EVENTS):
        if (compressed := intact(fields, f"c{number}")) is None:
            raise damaged(f"field c{number} is missing or fails its checksum")
        chunk = zlib.decompress(compressed)
        parts.append((chunk[: _CHUNK_EVENTS * _SIZE], chunk[_CHUNK_EVENTS * _SIZE :]))
    stop = _HEAD_2.size + latest_bytes
    parts.append(
        (pages + head[_HEAD_2.size : stop], head[stop + group_bytes + _SUMS_BYTES * (version == 3) :])
    )

    names, timings = dict[int, str](), dict[int, _Timing]()
    for number, (_, lines) in enumerate(parts):  # a line has the hashed ids, and after a tab any timing
        for index, line in enumerate(lines.split(b"\n"), number * _CHUNK_EVENTS):
            ids, _, timing = line.partition(b"\t")
            names |= {code_of(text): text for text in orjson.loads(b"[%s]" % ids)}
            if timing:
                timings[index] = tuple(orjson.loads(b"[%s]" % timing))
    return b"".join(packed for packed, _ in parts), names, timings


def _check(events: Events) -> None:
    for name, (least, most) in _RANGES.items():
        if (events[name].clip(least, most) != events[name]).any():
            raise damaged(f"an event has an impossible {name}")
