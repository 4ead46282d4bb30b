"""Tells a log's layout from its first rows."""

from edformer.training.datasets.formats.chunks import Chunk
from edformer.training.datasets.layouts.actions import Actions
from edformer.training.datasets.layouts.assistments import Assistments
from edformer.training.datasets.layouts.columns import LOG_HEADERS, POSITION, Vocabulary
from edformer.training.datasets.layouts.datashop import DataShop
from edformer.training.datasets.layouts.kahoot import Kahoot
from edformer.training.datasets.layouts.layout import Layout
from edformer.training.datasets.layouts.lists import PyIrt, PyKt, Sequences
from edformer.training.datasets.layouts.matrix import Matrix
from edformer.training.datasets.layouts.moodle import Moodle
from edformer.training.datasets.layouts.quizzes import Canvas, GoogleForms
from edformer.training.datasets.layouts.skills import Skills
from edformer.training.datasets.layouts.xapi import Xapi
from edformer.training.datasets.notes import Notes
from edformer.training.datasets.options import ReadOptions

# The first that fits is taken, so the layouts that are easiest to tell come first.
LAYOUTS: tuple[type[Layout], ...] = (
    *(Sequences, PyIrt, Xapi, Actions, DataShop, Kahoot, GoogleForms, Moodle, Canvas),
    *(PyKt, Matrix, Skills, Assistments, Layout),
)

SEARCHED_HEADERS = LOG_HEADERS | {"learner": f"{LOG_HEADERS['learner']} email_address"}
"""The headers that are looked for to find a file's header row, and a workbook's right sheet."""


def recognise(sample: Chunk, named: dict[str, str], options: ReadOptions, notes: Notes) -> Layout:
    found = Vocabulary(LOG_HEADERS, named).candidates(sample.heading.names)
    name = options.layout or ("rows" if sample.heading.has(POSITION) else None)
    kind = next(one for one in LAYOUTS if (one.name == name if name else one.fits(sample, found)))
    return kind(sample, found, options, notes)
