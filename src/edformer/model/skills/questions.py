"""What a curriculum needs of each question, as a table in which an edit changes only its own rows."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from copy import copy
from typing import Self

import numpy as np

from edformer.model.catalogue import Catalogue, Content
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.ids import code_of, natural_order
from edformer.model.skills.odds import Array

_BARE = Content()
_ROW = np.dtype(
    [
        ("code", "<i8"),
        ("retired", "?"),
        ("skills", "<i8"),  # a number of `skill_sets`
        ("authored", "<f8"),
        ("easiness", "<f8"),  # NaN if it has no figures of its own
        ("raw_easiness", "<f8"),
        ("answers", "<i8"),
    ]
)


class QuestionTable:
    """`texts`, `contents` and `rows` are in the natural order of the ids."""

    def __init__(self, vocabulary: Vocabulary, catalogue: Catalogue) -> None:
        self.kind = catalogue.skill_kind
        self.skill_sets: dict[tuple[str, ...], int] = {(): 0}  # it may have some that are no longer in use
        self._trained = {text: number for number, text in enumerate(vocabulary.questions)}
        self.texts = sorted(catalogue.questions.keys() | vocabulary.questions, key=natural_order)
        self.contents = [catalogue.questions.get(text, _BARE) for text in self.texts]
        self.rows = self._rows(vocabulary, self.texts, self.contents)

    def edited(self, vocabulary: Vocabulary, catalogue: Catalogue, changed: Collection[str]) -> Self:
        if catalogue.skill_kind != self.kind or not all(
            text in catalogue.questions or text in self._trained for text in changed
        ):
            return type(self)(vocabulary, catalogue)
        new, texts = copy(self), sorted(changed, key=natural_order)
        new.texts, new.contents, new.skill_sets = list(self.texts), list(self.contents), dict(self.skill_sets)
        contents, places, gaps = [catalogue.questions.get(text, _BARE) for text in texts], [], list[int]()
        for text, content in zip(texts, contents, strict=True):
            at = bisect_left(new.texts, natural_order(text), key=natural_order)
            if not (exists := new.texts[at : at + 1] == [text]):
                gaps.append(at - len(gaps))
            new.texts[at : at + exists], new.contents[at : at + exists] = [text], [content]
            places.append(at)
        new.rows = np.insert(self.rows, gaps, np.zeros(1, _ROW))
        new.rows[places] = new._rows(vocabulary, texts, contents)
        return new

    def _rows(self, vocabulary: Vocabulary, texts: Sequence[str], contents: Sequence[Content]) -> Array:
        def row(text: str, content: Content) -> tuple[float, ...]:
            figures, number = vocabulary.remeasured.get(text), self._trained.get(text)
            if not figures and number is not None and vocabulary.support[number]:
                figures = vocabulary.figures_at(number)
            measures = (
                (figures.easiness, figures.raw_easiness, figures.support) if figures else (np.nan, 0, 0)
            )
            skills = self.skill_sets.setdefault(self._skills_of(text, content), len(self.skill_sets))
            return code_of(text), bool(content.retired), skills, vocabulary.authored.get(text, 0.0), *measures

        return np.array(list(map(row, texts, contents)), _ROW)

    def _skills_of(self, text: str, content: Content) -> tuple[str, ...]:
        if self.kind == "part":
            return () if content.part is None else (content.part,)
        return content.tags if self.kind == "tag" else (text,)
