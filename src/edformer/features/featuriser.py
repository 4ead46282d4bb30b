"""Turns a learner's events into tokens for one model and catalogue."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from edformer.catalogue import Catalogue, Content
from edformer.events import LECTURE, QUESTION, Events
from edformer.features.cells import CELL, Cells
from edformer.features.scan import ENTRY, FOLD_VERSION, fold
from edformer.features.tokens import FIRST_CONTENT, TAGS, UNKNOWN_LECTURE, UNKNOWN_QUESTION, Tokens
from edformer.features.vocabulary import Vocabulary
from edformer.ids import code_of

NO_CELLS = np.empty(0, CELL)


class Stretch(NamedTuple):
    """A history from event `start` on, with what came before it summed up in `cells`.

    It begins with a container. Unless `start` is 0, that container is only context: ask no token of it.
    """

    events: Events
    cells: Cells
    start: int = 0


@dataclass(frozen=True)
class FeatureSettings:
    """Fixed at training, and stored with the model."""

    current_gap: bool = True  # whether a token may show its own event's time
    chosen_options: bool = True  # whether training saw any; if not, those sent later are ignored


class Featuriser:
    def __init__(self, vocabulary: Vocabulary, catalogue: Catalogue, settings: FeatureSettings) -> None:
        parts = {part: row for row, part in enumerate(vocabulary.parts, 1)}
        tags = {tag: row for row, tag in enumerate(vocabulary.tags, 1)}
        questions = {id_: number for number, id_ in enumerate(vocabulary.questions)}
        lectures = {id_: row for row, id_ in enumerate(vocabulary.lectures, FIRST_CONTENT + len(questions))}
        measured = list(
            zip(
                vocabulary.easiness,
                vocabulary.raw_easiness,
                vocabulary.discrimination,
                vocabulary.support,
                strict=True,
            )
        )

        def entry(kind: int, id_: str | None, content: Content) -> tuple[tuple[float, ...], list[int]]:
            if kind == LECTURE:
                row, figures = lectures.get(id_ or "", UNKNOWN_LECTURE), (0.0, 0.0, 0.0, 0)
            elif (number := questions.get(id_ or "")) is not None:
                row, figures = FIRST_CONTENT + number, measured[number]
            else:
                row, figures = (
                    UNKNOWN_QUESTION,
                    (vocabulary.default_easiness, vocabulary.default_easiness, 0.0, 0),
                )
            key = content.correct_option
            option = key + 1 if key is not None and key < vocabulary.options else 0
            own_tags = [tags[tag] for tag in dict.fromkeys(content.tags) if tag in tags]
            return (row, parts.get(content.part or "", 0), option, len(own_tags), *figures, 0), own_tags

        found = {
            code_of(id_) if kind == QUESTION else ~code_of(id_): entry(kind, id_, listed.get(id_, Content()))
            for kind, trained, listed in (
                (QUESTION, questions, catalogue.questions),
                (LECTURE, lectures, catalogue.lectures),
            )
            for id_ in (*trained, *listed.keys() - trained.keys())
        }
        keys = sorted(found)
        table = [
            *map(found.__getitem__, keys),
            entry(QUESTION, None, Content()),
            entry(LECTURE, None, Content()),
        ]
        entries = np.array([fields for fields, _ in table], ENTRY)
        entries["expected"] = 1 / (1 + np.exp(-entries["easiness"].astype(np.float64)))
        tag_rows = np.zeros((len(table), max(1, entries["tag_count"].max())), np.int32)
        for row, (_, own_tags) in zip(tag_rows, table, strict=True):
            row[: len(own_tags)] = own_tags

        options = vocabulary.options if settings.chosen_options else 0
        self._tables = (np.array(keys, np.int64), entries, tag_rows, settings.current_gap, options)
        self._questions = frozenset(key for key in keys if key >= 0)
        self.width: int = TAGS + tag_rows.shape[1]
        """The length of a token."""
        self.stamp = blake2b(
            b"".join([b"%d" % FOLD_VERSION, *(np.asarray(part).tobytes() for part in self._tables)]),
            digest_size=8,
        ).digest()
        """Cells are good for any featuriser with the same stamp."""

    def knows(self, question: int) -> bool:
        """Whether the question with this code was trained on or is in the catalogue."""
        return question in self._questions

    def tokens(self, stretch: Stretch, first: int = 0, alternatives: int = 0) -> Tokens:
        """The tokens from event `first` of the history on.

        The last `alternatives` events are not a sequence: each gets the token it would have if it alone
        came next, in a new container.
        """
        events, cells, start = stretch
        return fold(*self._tables, events, cells, start, 0, first - start, alternatives, True)[0]

    def go_on(self, stretch: Stretch, first: int, counted: int) -> tuple[Tokens, Cells, int, int]:
        """The tokens from `first` on, where the stretch's cells already count its first `counted` events.

        With them comes what the next call needs: the cells before the last container, and the indices at
        which the container before it and the last one begin.
        """
        events, cells, start = stretch
        tokens, cells, context, place = fold(
            *self._tables, events, cells, start, counted, first - start, 0, False
        )
        return tokens, cells, start + context, start + place

    def history_tokens(self, events: Events) -> Tokens:
        """The tokens of a whole history."""
        return self.tokens(Stretch(events, NO_CELLS))

    def cells(self, stretch: Stretch) -> Cells:
        """The aggregates after the stretch, which must end with a container."""
        events, cells, start = stretch
        cells = fold(*self._tables, events, cells, start, 0, len(events), 0, True)[1]
        return cells[cells["count"] > 0]
