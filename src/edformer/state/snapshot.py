"""A stored copy of a scan's state, which saves counting a long history again. It can always be thrown away.

A snapshot has a hash of the events that it counts, and of what the model knew of their questions. One that is
stale or damaged is simply not used, so nothing has to remove it when a question or an old event changes.
"""

import struct

import lz4.block
import numpy as np
from xxhash import xxh3_64_digest

from edformer.model.features.cells import CELL
from edformer.model.features.featuriser import Featuriser
from edformer.model.features.running import RunningScan
from edformer.model.features.scan import State
from edformer.state.fields import Fields, intact, with_checksum
from edformer.state.history import History

FIELD = "z"
LEAST_EVENTS = 256  # fewer than this are counted as quickly as a snapshot is read

_HEADER = struct.Struct("<8s8sqqq")  # the stamp, the hash of the events, and the cursor


def is_due(scan: RunningScan) -> bool:
    """A larger snapshot is written less often, so that its cost for each event does not grow."""
    return scan.work >= LEAST_EVENTS and scan.work >= scan.base.counted // 8


def encode(state: State, featuriser: Featuriser, history: History) -> bytes:
    header = _HEADER.pack(featuriser.stamp, _hash(featuriser, history, state.counted), *state.cursor)
    return with_checksum(FIELD, header + lz4.block.compress(state.cells.tobytes()))


def decode(fields: Fields, featuriser: Featuriser, history: History) -> State | None:
    if FIELD not in fields or not (content := intact(fields, FIELD)):
        return None
    own_stamp, events_hash, *cursor = _HEADER.unpack_from(content)
    if own_stamp != featuriser.stamp or events_hash != _hash(featuriser, history, cursor[-1]):
        return None
    cells = lz4.block.decompress(content[_HEADER.size :], return_bytearray=True)
    return State(np.frombuffer(cells, CELL), cursor)


def _hash(featuriser: Featuriser, history: History, counted: int) -> bytes:
    """The next event is included, since it must still open a container."""
    events = history.for_scan(0, counted + 1)
    return xxh3_64_digest(events.tobytes() + featuriser.marks(events))
