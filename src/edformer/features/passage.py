"""A window's tokens, of which only the newest need be made.

A bookmark holds the fold's state before a learner's last container, whose outcomes may still come. It is used
only while all that the fold had read is byte for byte the same, so it saves time and changes no token.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from edformer.events import EVENT
from edformer.features.cells import CELL
from edformer.features.featuriser import Featuriser, Stretch
from edformer.features.fingerprints import FINGERPRINT_BYTES, fingerprints
from edformer.features.tokens import Tokens

BOOKMARK_BYTES = 64 << 10
"""A larger bookmark is not kept. This much holds a window of a learner who has met about 400 tags."""

_ID_BYTES = 24  # an event's row, content and container, which tell that it still opens a container


class Bookmark(NamedTuple):
    """Indices count from the learner's first event."""

    origin: tuple[bytes, int, int]  # the featuriser's stamp, the start of the stretch, and the anchor
    cells_read: bytes
    events_read: bytes  # those before `place`, then the ids of that one
    context: int  # where the container before `place` begins
    place: int
    cells: bytes  # of all events before `place`
    fingerprints: bytes  # of the tokens from the anchor up to `place`


class Passage(NamedTuple):
    """The tokens of one window, from its anchor."""

    size: int
    fingerprints: bytes  # of them all
    newest: Tokens
    make_all: Callable[[], Tokens]
    bookmark: Bookmark | None = None

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        return cls(len(tokens), fingerprints(tokens), tokens, lambda: tokens)

    def tokens(self, first: int = 0) -> Tokens:
        unmade = self.size - len(self.newest)
        return self.newest[first - unmade :] if first >= unmade else self.make_all()[first:]


def passage(
    featuriser: Featuriser, stretch: Stretch, anchor: int, stop: int, old: Bookmark | None
) -> Passage:
    """The tokens of events `anchor:stop`. `old` may be any bookmark at all."""
    start, cells_read, events = stretch.start, stretch.cells.tobytes(), stretch.events.tobytes()
    origin = featuriser.stamp, start, anchor
    if (
        old is not None
        and old.origin == origin
        and old.place < stop
        and events.startswith(old.events_read)
        and cells_read.startswith(old.cells_read)
    ):
        # Cells that the stretch has gained are of questions that have come since.
        cells = np.frombuffer(bytearray(cells_read[len(old.cells_read) :]) + old.cells, CELL)
        rest = Stretch(stretch.events[old.context - start :], cells, old.context)
        first, prints, counted = max(anchor, old.place), old.fingerprints, old.place - old.context
    else:
        rest, first, prints, counted = stretch, anchor, b"", 0
    tokens, cells, context, place = featuriser.go_on(rest, first, counted)
    prints += fingerprints(tokens)
    new = Bookmark(
        origin,
        cells_read,
        events[: (place - start) * EVENT.itemsize + _ID_BYTES],
        context,
        place,
        cells.tobytes(),
        prints[: max(0, place - anchor) * FINGERPRINT_BYTES],
    )
    return Passage(
        stop - anchor,
        prints[: (stop - anchor) * FINGERPRINT_BYTES],
        tokens[: stop - first],
        lambda: featuriser.tokens(stretch, anchor)[: stop - anchor],
        new if len(cells_read) + len(events) + len(new.cells) + len(prints) <= BOOKMARK_BYTES else None,
    )
