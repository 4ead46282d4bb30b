"""Carries out a batch of changes: load, apply, featurise, score, save."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from edformer.engine.changes import Change
from edformer.engine.metrics import Metrics
from edformer.errors import EdFormerError, Unavailable
from edformer.events import QUESTION
from edformer.features.featuriser import Featuriser, Stretch
from edformer.features.passage import Passage, passage
from edformer.features.window import anchor
from edformer.inference.runner import STEP_BATCHES, Runner, Window
from edformer.learners import groups
from edformer.learners.edits import ATTEMPTS, Edit, commit, contended, prepare
from edformer.learners.learner import FIELDS_FOR_ANSWERS, PREFIX, Answer, Effect, Learner, fields_for
from edformer.learners.record import Record
from edformer.stores.store import Store


@dataclass(slots=True)
class Part:
    """One learner's part of a change, applied to their record but not yet scored or saved."""

    learner_id: str
    learner: Learner
    effects: list[tuple[int, Effect]]  # of each answer, by its position
    questions: list[tuple[int, int, bool]]  # index in the history, position in the request, whether new
    stretch: Stretch | None


@dataclass(slots=True)
class Job:
    """A change on its way, and in the end its outcome."""

    change: Change
    scores: dict[int, list[float]] = field(default_factory=dict)  # by the row's position
    effects: dict[int, Effect] = field(default_factory=dict)  # by the answer's position
    error: EdFormerError | None = None
    saved: set[str] = field(default_factory=set)  # the learners whose part is done
    wrote: bool = False
    claim: Edit[None] | None = None
    parts: list[Edit[Part]] = field(default_factory=list)

    def fail(self, error: EdFormerError) -> None:
        if self.wrote and not isinstance(error, Unavailable):  # a 4xx promises that nothing changed
            error = Unavailable(f"only part of the request was recorded, then: {error}")
        self.error = error


class Recorder:
    def __init__(self, store: Store, featuriser: Featuriser, runner: Runner, metrics: Metrics) -> None:
        self._store, self._featuriser, self._runner, self._metrics = store, featuriser, runner, metrics

    def run(self, jobs: Sequence[Job]) -> None:
        """Whatever loses a race with another writer is done again, from the reading on."""
        for _ in range(ATTEMPTS):
            with self._metrics.stage("load"):
                jobs = self._load_learners(self._load_groups(jobs))
            with self._metrics.stage("score"):
                self._score(jobs)
            with self._metrics.stage("save"):
                jobs = self._save(jobs)
            if not jobs:
                return
        for job in jobs:
            job.fail(contended())

    def _load_groups(self, jobs: Sequence[Job]) -> list[Job]:
        priors = {}
        for number, job in enumerate(jobs):
            if group := job.change.group:
                claim = partial(groups.claim, places=job.change.places(), lifetime=group.lifetime)
                job.claim = Edit(groups.group_key(group.code), groups.FIELDS, claim)
            if prior := job.change.positional:
                key = groups.group_key(groups.group_code(prior.stream, prior.number))
                priors[number] = Edit(key, groups.FIELDS, groups.read_places)
        edits: list[Edit[Any]] = [*priors.values(), *(job.claim for job in jobs if job.claim)]
        prepare(self._store, edits)
        for number, job in enumerate(jobs):
            try:
                if job.claim:
                    job.claim.value()
                if prior := job.change.positional:
                    job.change.answers = prior.answers(priors[number].value())
            except EdFormerError as error:
                job.fail(error)
        return [job for job in jobs if not job.error]

    def _load_learners(self, jobs: Sequence[Job]) -> list[Job]:
        for job in jobs:
            change = job.change
            job.parts = [
                Edit(
                    PREFIX + learner,
                    fields_for([change.arrivals[at].event for at in change.positions[learner]])
                    if learner in change.positions
                    else FIELDS_FOR_ANSWERS,
                    partial(self._apply, change, learner),
                )
                for learner in change.positions | change.answers
                if learner not in job.saved
            ]
        prepare(self._store, [part for job in jobs for part in job.parts])
        for job in jobs:
            if error := next((part.error for part in job.parts if part.error), None):
                job.fail(error)
        return [job for job in jobs if not job.error]

    def _apply(self, change: Change, learner_id: str, record: Record) -> Part:
        learner = Learner(record, self._featuriser)
        answers: Sequence[tuple[int, Answer]] = change.answers.get(learner_id, ())
        effects, questions, source, position = [], [], "answers", 0
        try:
            for position, answer in answers:
                effects.append((position, learner.answer(answer)))
            source = "rows"
            for position in change.positions.get(learner_id, ()):
                event = change.arrivals[position].event
                index, new = learner.add(event, change.names, change.group)
                if event.kind == QUESTION:
                    questions.append((index, position, new))
        except EdFormerError as error:
            error.field = f"{source}[{position}].row_id"
            raise
        questions.sort()
        stretch = learner.stretch(questions[0][0]) if questions else None
        learner.settle()
        return Part(learner_id, learner, effects, questions, stretch)

    def _score(self, jobs: Sequence[Job]) -> None:
        """A few windows at a time, which bounds the memory that a large request takes."""
        wanted = (
            (job, edit.result, *item)
            for job in jobs
            for edit in job.parts
            for item in self._windows(edit.result)
        )
        while some := list(islice(wanted, STEP_BATCHES[-1])):
            with self._metrics.stage("model"):
                results = self._runner.score([window for _, _, window, _ in some])
            self._metrics.count_windows(sum(result.cached for result in results), len(results))
            for (job, part, _, questions), result in zip(some, results, strict=True):
                scores = result.scores.tolist()
                for index, position, new in questions:
                    job.scores[position] = scores[index - questions[0][0]]
                    if new:
                        part.learner.history.set_prediction(index, job.scores[position][0])

    def _windows(self, part: Part) -> Iterator[tuple[Window, list[tuple[int, int, bool]]]]:
        """One window for each anchor among the part's questions."""
        if part.stretch is None:
            return
        by_anchor: dict[int, list[tuple[int, int, bool]]] = {}
        for question in part.questions:
            by_anchor.setdefault(anchor(question[0]), []).append(question)
        origin, owner = min(by_anchor), (part.learner_id, part.learner.history.birth)
        tokens = self._featuriser.tokens(part.stretch, origin) if len(by_anchor) > 1 else None
        for start, questions in by_anchor.items():
            first, stop = questions[0][0], questions[-1][0] + 1
            if tokens is None:
                own = passage(self._featuriser, part.stretch, start, stop, self._runner.bookmark(owner))
            else:
                own = Passage.of(tokens[start - origin : stop - origin])
            yield Window(owner, own, first - start), questions

    def _save(self, jobs: Sequence[Job]) -> list[Job]:
        """Returns the jobs to run again. A group goes first: of two with one number, only one may write."""
        commit(self._store, [job.claim for job in jobs if job.claim])
        going = [job for job in jobs if not (job.claim and job.claim.beaten)]
        for job in going:
            job.wrote |= job.claim is not None and job.claim.wrote
            for edit in job.parts:
                edit.result.learner.save()
        commit(self._store, [edit for job in going for edit in job.parts])
        surprises = []
        for job in going:
            for edit in job.parts:
                if not edit.beaten:
                    job.wrote |= edit.wrote
                    job.saved.add(edit.result.learner_id)
                    job.effects.update(edit.result.effects)
                    surprises += edit.result.learner.surprises
        self._metrics.count_outcomes(surprises)
        return [job for job in jobs if any(edit and edit.beaten for edit in (job.claim, *job.parts))]
