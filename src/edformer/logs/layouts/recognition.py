"""Tells a log's layout from its first rows."""

from edformer.logs.formats.chunks import Chunk
from edformer.logs.layouts.actions import Actions
from edformer.logs.layouts.assistments import Assistments
from edformer.logs.layouts.columns import LOG_HEADERS, POSITION, Vocabulary
from edformer.logs.layouts.datashop import DataShop
from edformer.logs.layouts.kahoot import Kahoot
from edformer.logs.layouts.layout import Layout
from edformer.logs.layouts.lists import PyIrt, PyKt, Sequences
from edformer.logs.layouts.matrix import Matrix
from edformer.logs.layouts.quizzes import Canvas, GoogleForms, Moodle
from edformer.logs.layouts.skills import Skills
from edformer.logs.layouts.xapi import Xapi
from edformer.logs.notes import Notes
from edformer.logs.options import ReadOptions

# The first that fits is taken, so those with the plainest marks come first.
LAYOUTS: tuple[type[Layout], ...] = (
    *(Sequences, PyIrt, Xapi, Actions, DataShop, Kahoot, GoogleForms, Moodle, Canvas),
    *(PyKt, Matrix, Skills, Assistments, Layout),
)

_LEARNERS = "player email_address"
SEARCHED_HEADERS = LOG_HEADERS | {"learner": f"{LOG_HEADERS['learner']} {_LEARNERS}"}
"""What finds the header among a file's first rows, and the table among a workbook's sheets."""


def recognise(sample: Chunk, named: dict[str, str], options: ReadOptions, notes: Notes) -> Layout:
    found = Vocabulary(LOG_HEADERS, named).candidates(sample.heading.names)
    name = options.layout or ("rows" if POSITION in sample.heading.names else None)
    kind = next(one for one in LAYOUTS if (one.name == name if name else one.fits(sample, found)))
    return kind(sample, found, options, notes)
