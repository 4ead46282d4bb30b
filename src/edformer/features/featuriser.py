"""Turns a learner's events into tokens, for one model and catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edformer.catalogue import Catalogue, Content
from edformer.events import LECTURE, QUESTION, Events, container_starts
from edformer.features import scan
from edformer.features.cells import ATTEMPTS
from edformer.features.fingerprints import FINGERPRINT_BYTES, fingerprints
from edformer.features.inputs import COLUMNS, FIRST_CONTENT, UNKNOWN_LECTURE, UNKNOWN_QUESTION
from edformer.features.scan import BEGINNING, ITEM, NO_EVENTS, Checkpoint
from edformer.features.specification import Specification, Tokens
from edformer.features.tags import TagSets
from edformer.features.vocabulary import Vocabulary
from edformer.features.window import Span
from edformer.ids import code_of


class HistorySlice(NamedTuple):
    """A learner's latest events, and a checkpoint that sums up those before them."""

    events: Events
    checkpoint: Checkpoint = BEGINNING


@dataclass(frozen=True)
class FeatureSettings:
    """Fixed at training, and stored with the model."""

    current_gap: bool = True  # whether a token may show its own event's time
    chosen_options: bool = True  # whether training saw any; if not, those sent later are ignored


class Featuriser:
    def __init__(
        self, spec: Specification, vocabulary: Vocabulary, catalogue: Catalogue, settings: FeatureSettings
    ) -> None:
        items, tag_sets = _item_table(vocabulary, catalogue)
        most_cells = (
            3 + ATTEMPTS + 1 + vocabulary.options + 2 * (1 + len(vocabulary.parts) + len(vocabulary.tags))
        )
        options = vocabulary.options if settings.chosen_options else 0
        self._items = scan.Items(
            items, scan.index_of(items), tag_sets.rows, most_cells, settings.current_gap, options
        )
        self._questions = frozenset(key for key in items["key"][2:].tolist() if key >= 0)
        places = {column.name: place for place, column in enumerate(COLUMNS)}
        self._columns = None if spec.columns == tuple(COLUMNS) else [places[one.name] for one in spec.columns]

        self.spec, self.tag_sets = spec, tag_sets
        rule = spec.version, spec.window.length, spec.window.stride
        parts = (np.asarray(part).tobytes() for part in (rule, *self._items))
        self.stamp = blake2b(b"".join(parts), digest_size=8).digest()
        """A checkpoint is good for any featuriser with the same stamp."""
        self._salt = int.from_bytes(self.stamp, signed=True)

    def warm(self) -> None:
        scan.warm(self._items)
        self.fingerprints(HistorySlice(NO_EVENTS), [Span(0, 0, 0)])

    def knows(self, question: int) -> bool:
        """Whether the question with this code was trained on or is in the catalogue."""
        return question in self._questions

    def history_tokens(self, events: Events) -> Tokens:
        """The tokens of a whole history."""
        return self.tokens(HistorySlice(events), [range(len(events))])[0]

    def tokens(
        self, history: HistorySlice, ranges: Sequence[range], candidates: Events = NO_EVENTS
    ) -> list[Tokens]:
        """The tokens of the events in each range of indices, from one scan.

        Candidates take the indices after the last event, but each is treated as the next, in a new container.
        """
        parts = [np.arange(own.start, own.stop) for own in ranges]
        wanted = parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
        self._check(history, min(own.start for own in ranges))
        events = history.events[: max(own.stop for own in ranges) - history.checkpoint.start]
        rows = scan.tokens_at(self._items, history.checkpoint, events, wanted, candidates)
        tokens = rows if self._columns is None else rows.take(self._columns, 1)
        return [tokens] if len(parts) == 1 else [tokens[np.searchsorted(wanted, part)] for part in parts]

    def fingerprints(self, history: HistorySlice, spans: Sequence[Span]) -> list[bytes]:
        """Those of the tokens of each window. The spans are in order."""
        start, opened, *_, digest = history.checkpoint
        self._check(history, spans[0].start)
        prints = fingerprints(digest, start, opened < start, history.events, self._salt)[0]
        size = FINGERPRINT_BYTES
        return [prints[(span.start - start) * size : (span.stop - start) * size] for span in spans]

    def checkpoint(self, history: HistorySlice, index: int) -> Checkpoint:
        """The checkpoint just before one of the slice's events, other than its first."""
        count = index - history.checkpoint.start
        unfinished = not container_starts(history.events[count - 1 : count + 1])[1]
        return scan.advance(self._items, history.checkpoint, history.events[:count], unfinished)

    def tensors(self, tokens: Tokens) -> dict[str, NDArray[Any]]:
        """Tokens of any leading shape, as the network's named inputs."""
        counts, ratios, ids = self.spec.split(self.tag_sets.listed(tokens))
        return {"counts": counts.copy(), "ratios": ratios.copy(), "ids": ids.astype(np.int32)}

    @staticmethod
    def _check(history: HistorySlice, index: int) -> None:
        if index < history.checkpoint.start:
            raise ValueError(f"event {index} is before the slice, which starts at {history.checkpoint.start}")


def _item_table(vocabulary: Vocabulary, catalogue: Catalogue) -> tuple[NDArray[Any], TagSets]:
    """The items of `scan.Items`, and the sets of tags that they name."""
    parts = {part: row for row, part in enumerate(vocabulary.parts, 1)}
    tags = {tag: row for row, tag in enumerate(vocabulary.tags, 1)}
    questions = {id_: number for number, id_ in enumerate(vocabulary.questions)}
    lectures = {id_: row for row, id_ in enumerate(vocabulary.lectures, FIRST_CONTENT + len(questions))}
    columns = vocabulary.easiness, vocabulary.raw_easiness, vocabulary.discrimination, vocabulary.support
    measured = list(zip(*columns, strict=True))
    unmeasured = vocabulary.default_easiness, vocabulary.default_easiness, 0.0, 0

    def item(kind: int, id_: str | None, content: Content) -> tuple[tuple[float, ...], tuple[int, ...]]:
        if kind == LECTURE:
            row, figures = lectures.get(id_ or "", UNKNOWN_LECTURE), (0.0, 0.0, 0.0, 0)
        elif (number := questions.get(id_ or "")) is not None:
            row, figures = FIRST_CONTENT + number, measured[number]
        else:
            row, figures = UNKNOWN_QUESTION, unmeasured
        key = 0 if id_ is None else code_of(id_) if kind == QUESTION else ~code_of(id_)
        right = content.correct_option
        option = right + 1 if right is not None and right < vocabulary.options else 0
        own_tags = tuple(tags[tag] for tag in dict.fromkeys(content.tags) if tag in tags)
        return (key, row, parts.get(content.part or "", 0), option, 0, 0, 0, *figures, 0), own_tags

    known = [
        item(kind, id_, listed.get(id_, Content()))
        for kind, trained, listed in (
            (QUESTION, questions, catalogue.questions),
            (LECTURE, lectures, catalogue.lectures),
        )
        for id_ in (*trained, *listed.keys() - trained.keys())
    ]
    table = [item(QUESTION, None, Content()), item(LECTURE, None, Content()), *sorted(known)]
    items, tag_sets = np.array([fields for fields, _ in table], ITEM), TagSets(own for _, own in table)
    items["tags"] = [tag_sets.numbers[own] for _, own in table]
    items["first_tag"], items["tag_count"] = tag_sets.starts[items["tags"]], tag_sets.counts[items["tags"]]
    items["expected"] = 1 / (1 + np.exp(-items["easiness"].astype(np.float64)))
    return items, tag_sets
