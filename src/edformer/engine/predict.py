"""`/predict` and `/feedback`, from the store to the network and back. `Recorder.attempt` is the path."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple

from edformer.engine.changes import Claim, Job, Part, split
from edformer.engine.metrics import Metrics
from edformer.errors import EdFormerError, Unavailable
from edformer.events import LONG_CONTAINER, QUESTION
from edformer.features.featuriser import Featuriser
from edformer.inference.runner import WINDOWS_AT_ONCE, Runner, Window
from edformer.learners.learner import Applied, apply, differs, with_predictions
from edformer.learners.loading import Loaded
from edformer.learners.repository import Repository, Transaction

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Update:
    """One learner's part of a job, applied to their state but not yet committed."""

    part: Part
    loaded: Loaded
    applied: Applied
    scores: dict[int, list[float]] = field(default_factory=dict)  # by the event's index in the history

    def questions(self) -> list[tuple[int, int]]:
        """The position in the request, and the index in the history, of each question to be scored."""
        arrivals = zip(self.part.arrivals, self.applied.indices, strict=True)
        return [(position, index) for (position, event), index in arrivals if event.kind == QUESTION]


class _Wanted(NamedTuple):
    update: Update
    first: int  # the index of the event that the window's first wanted token stands for
    window: Window


class Recorder:
    def __init__(
        self, repository: Repository, featuriser: Featuriser, runner: Runner, metrics: Metrics
    ) -> None:
        self._repository, self._featuriser, self._runner = repository, featuriser, runner
        self._metrics, self._warned = metrics, False

    def record(self, jobs: Sequence[Job]) -> None:
        """Leaves each job's result, or its error, in it. One that is refused does not affect the others."""
        self._metrics.batch_rows.observe(sum(len(job.change.rows) for job in jobs))
        try:
            self._repository.transact(partial(self.attempt, jobs))
        except Unavailable as error:
            for job in jobs:
                if not job.finished:
                    job.fail(error)

    def attempt(self, jobs: Sequence[Job], transaction: Transaction) -> None:
        """Does what is left of the jobs. It is run again if the transaction loses a race."""
        jobs, stage = [job for job in jobs if not job.finished], self._metrics.stage
        with stage("load"):
            groups = self._repository.load_groups([key for job in jobs for key in job.change.group_keys()])
            claims, parts = split(jobs, {group.key: group for group in groups})
            states = self._repository.load([part.need() for part in parts])
            updates = _apply(parts, states)
        with stage("score"):
            windows = _featurise(self._featuriser, updates)
            self._score(windows)
        with stage("save"):
            committed = _commit(transaction, jobs, claims, updates)
        self._count(committed)

    def _score(self, windows: Iterator[_Wanted]) -> None:
        """A few at a time, so that a large request never holds all its tokens."""
        while some := list(islice(windows, WINDOWS_AT_ONCE)):
            with self._metrics.stage("model"):
                results = self._runner.score([wanted.window for wanted in some])
            self._metrics.count_windows(sum(result.cached for result in results), len(results))
            for (update, first, _), result in zip(some, results, strict=True):
                update.scores.update(enumerate(result.scores.tolist(), first))

    def _count(self, updates: Sequence[Update]) -> None:
        self._metrics.count_outcomes([pair for update in updates for pair in update.applied.outcomes])
        if crowded := sum(update.applied.crowded for update in updates):
            self._metrics.long_container_events.inc(crowded)
            if not self._warned:
                self._warned = True
                logger.warning(
                    "a learner has more than %d events in a row with one task_container_id. Predictions do "
                    "not learn from outcomes in their own container: send a new id for each set of questions "
                    "shown together, or none. edformer_long_container_events_total counts further cases.",
                    LONG_CONTAINER,
                )


def _apply(parts: Sequence[Part], states: Sequence[Loaded]) -> list[Update]:
    """The updates of those jobs that every one of their learners accepts."""
    updates = []
    for part, loaded in zip(parts, states, strict=True):
        change = part.job.change
        try:
            if not part.job.finished:
                learner = loaded.record().learner
                applied = apply(learner, part.answers, part.arrivals, change.names, change.group)
                updates.append(Update(part, loaded, applied))
        except EdFormerError as error:
            error.field = error.field or part.field()
            part.job.fail(error)
    return [update for update in updates if not update.part.job.finished]


def _featurise(featuriser: Featuriser, updates: Sequence[Update]) -> Iterator[_Wanted]:
    for update in updates:
        if indices := sorted(index for _, index in update.questions()):
            learner = update.applied.learner
            owner = update.part.learner_id, learner.birth
            for span, tokens in featuriser.windows(learner.slice(), indices):
                yield _Wanted(update, span.first, Window(owner, tokens, span.first - span.start))


def _commit(
    transaction: Transaction, jobs: Sequence[Job], claims: Sequence[Claim], updates: Sequence[Update]
) -> list[Update]:
    """Groups first, then learners. Gives the updates that went through, and notes them in their jobs."""
    claims, losers = [claim for claim in claims if not claim.job.finished], set()
    for claim, done in zip(claims, transaction.commit_groups([claim[1:] for claim in claims]), strict=True):
        claim.job.wrote |= done
        if not done:
            losers.add(claim.job)

    updates, changes = [update for update in updates if update.part.job not in losers], []
    for update in updates:
        known = update.loaded.record().learner.history.stop
        served = [(index, update.scores[index][0]) for _, index in update.questions() if index >= known]
        changes.append((update.loaded, with_predictions(update.applied.learner, served)))

    committed = []
    for update, done in zip(updates, transaction.commit(changes), strict=True):
        job, learner_id, answers, _ = update.part
        if not done:
            losers.add(job)
            continue
        committed.append(update)
        job.committed.add(learner_id)
        job.wrote |= differs(update.applied.learner, update.loaded.record().learner)
        job.scores.update({position: update.scores[index] for position, index in update.questions()})
        for answer, effect in zip(answers, update.applied.effects, strict=True):
            job.effects[answer.position] = learner_id, effect
    for job in jobs:
        job.finished |= job not in losers
    return committed
