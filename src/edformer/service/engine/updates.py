"""One learner's part of a job: decided, applied to the resident, and scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from edformer.errors import EdFormerError
from edformer.model.backends.runner import Effort, Runner
from edformer.model.events import QUESTION
from edformer.model.features.window import Span
from edformer.service.engine.changes import Part
from edformer.service.engine.observed import Outcome
from edformer.state import rules
from edformer.state.learner import Learner
from edformer.state.rules import Decision


@dataclass(slots=True)
class Update:
    part: Part
    learner: Learner
    decision: Decision
    known: int  # how many events the learner had before
    # For each question to score: its position in the request, its number, and its index in the history.
    questions: Sequence[tuple[int, int, int]] = ()
    scores: dict[int, list[float]] = field(default_factory=dict)  # by index

    def apply(self) -> None:
        """Changes the resident. A row that comes with its answer is scored only if it is new."""
        learner, (entries, _, numbers, _) = self.learner, self.decision
        for entry, line in entries.values():
            learner.put(entry, line)
        learner.settle()
        if numbers:
            least, index = self.known if self.part.plan.job.change.answered else 0, learner.history.index
            self.questions = [
                (arrival.position, number, index(number))
                for arrival, number in zip(self.part.arrivals, numbers, strict=True)
                if number >= least and arrival.event.kind == QUESTION
            ]

    def outcomes(self) -> list[Outcome]:
        """Each served prediction that has got its first outcome."""
        entries, history = self.decision.entries, self.learner.history
        answered = (entries[n][0] if n < self.known else history.entry(n) for n in self.decision.answered)
        return [(one.served, one.outcome, one.content) for one in answered if not math.isnan(one.served)]


def decide(parts: Sequence[Part], learners: Sequence[Learner], now: int) -> list[Update]:
    """Changes no learner. If one part is refused, its plan gets the error and loses all its updates."""
    updates = []
    for part, learner in zip(parts, learners, strict=True):
        plan, _, answers, arrivals = part
        if plan.error:
            continue
        change = plan.job.change
        try:
            history = learner.checked().history
            decision = rules.decide(history, answers, arrivals, change.names, now, change.rows_field)
            if len(history) + len(arrivals) > rules.LARGEST_CONTAINER and not change.verbatim:
                rules.check_containers(history, decision, arrivals, change.rows_field)
            updates.append(Update(part, learner, decision, len(history)))
        except EdFormerError as error:
            error.field, plan.error = error.field or part.field(), error
    return [update for update in updates if not update.part.plan.error]


def score(updates: Sequence[Update], runner: Runner, version: bytes) -> Effort:
    """Scores the updates' questions, and notes in each new event the prediction that it is served.

    As a rule a learner has one window. Any further ones follow in rounds, since they share the learner's slot
    of the attention cache.
    """
    asking, effort = [update for update in updates if update.questions], Effort()
    spans = [runner.rule.spans_of(sorted([index for _, _, index in one.questions])) for one in asking]
    for round_ in zip_longest(*spans):
        windows: list[tuple[Update, Span]] = [pair for pair in zip(asking, round_, strict=True) if pair[1]]
        scores = runner.score([(update.learner.scan, span) for update, span in windows], effort)
        for (update, span), own in zip(windows, scores, strict=True):
            update.scores.update(enumerate(own.tolist(), span.first))
    for update in asking:
        for _, number, index in update.questions:
            if number >= update.known:
                update.learner.history.set_served(number, update.scores[index][0], version)
    return effort
