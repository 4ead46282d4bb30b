"""A model with one version of a store's catalogue. Predictions are a function of this and of a history."""

from dataclasses import replace
from typing import Self

from edformer.model.catalogue import Content
from edformer.model.edits import EASINESS, RESET, Edits, content_of
from edformer.model.features.items import skill_easiness
from edformer.model.features.vocabulary import Figures
from edformer.model.folder.contents import ModelFolder
from edformer.model.folder.evidence import Evidence, with_evidence


class Edition:
    """`folder` is the model as it is served, and `own` as it was read."""

    def __init__(self, own: ModelFolder) -> None:
        self.own, self.folder, self.edits = own, own, Edits()
        self.changed: set[str] = set()
        """The questions whose entries differ from those of the edition that this one was made from."""
        self._numbers = {id_: number for number, id_ in enumerate(own.vocabulary.questions)}
        self._figures = own.vocabulary.figures()
        self._parts = {part: row for row, part in enumerate(own.vocabulary.parts, 1)}
        self._tags = {tag: row for row, tag in enumerate(own.vocabulary.tags, 1)}

    def with_edits(self, edits: Edits) -> Self:
        """The result depends only on the model and the edits. The work is done only for what has changed."""
        new = object.__new__(type(self))
        vars(new).update(vars(self), edits=edits, changed=edits.questions_unlike(self.edits))
        own, vocabulary = self.own, self.folder.vocabulary
        questions, remeasured = dict(self.folder.catalogue.questions), dict(vocabulary.remeasured)
        support = list(vocabulary.support)
        for id_ in new.changed:
            entry, content = edits.questions.get(id_, {}), own.catalogue.questions.get(id_)
            questions.pop(id_, None)
            if content or id_ in edits.questions:
                questions[id_] = content_of(content, entry)
            if (number := self._numbers.get(id_)) is not None:  # with no support, its embedding is not used
                support[number] = 0 if RESET in entry else own.vocabulary.support[number]
            remeasured.pop(id_, None)
            if entry.get(EASINESS) is not None or RESET in entry or id_ in edits.answers:
                remeasured[id_] = new.figures(id_, new.evidence(id_, edits.answers.get(id_)))
            elif id_ in own.vocabulary.remeasured:
                remeasured[id_] = own.vocabulary.remeasured[id_]
        new.folder = replace(
            own,
            catalogue=edits.with_skills(
                replace(own.catalogue, questions=questions), own.catalogue, self._numbers
            ),
            vocabulary=replace(vocabulary, remeasured=remeasured, support=support),
        )
        return new

    def has(self, id_: str) -> bool:
        return id_ in self._numbers or id_ in self.folder.catalogue.questions

    def evidence(self, id_: str, stored: list[float] | None) -> Evidence:
        """What counts of the stored sums: nothing, if the question has been trained on or reset since."""
        reset, own = self.edits.questions.get(id_, {}).get(RESET), self._figures.get(id_)
        basis = -reset if reset else own.support if own else 0
        return Evidence(*stored) if stored and stored[0] == basis else Evidence(basis)

    def figures(self, id_: str, evidence: Evidence) -> Figures:
        """Adds the evidence to the model's own figures, or else to what the author or the skills suggest."""
        entry, before = self.edits.questions.get(id_, {}), self._figures.get(id_)
        if RESET in entry or not (before and before.support):
            if (guess := entry.get(EASINESS)) is None:
                content = content_of(self.own.catalogue.questions.get(id_), entry)
                guess = self.suggested(content) + self.own.vocabulary.authored.get(id_, 0.0)
            before = Figures(guess, guess, 0.0, 0)
        return with_evidence(before, evidence)

    def suggested(self, content: Content) -> float:
        tags = tuple(self._tags[tag] for tag in dict.fromkeys(content.tags) if tag in self._tags)
        vocabulary, part = self.own.vocabulary, self._parts.get(content.part or "", 0)
        return skill_easiness(vocabulary, part, tags) + vocabulary.effect_of_groups(content)
