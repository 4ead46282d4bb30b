"""Fits how skills are learnt and forgotten, so that each skill's state best predicts its next answer.

The shown chance must be right for whatever question came next, which keeps it calibrated. The state must also
predict that very question, which keeps apart what belongs to the skill and what to the question.
"""

from collections.abc import Callable, Sequence

import numpy as np

from edformer.model.blocks import learner_of_events
from edformer.model.events import answered
from edformer.model.features.featuriser import FeatureSettings
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.skills.course import answers_of, course_of
from edformer.model.skills.curriculum import Curriculum
from edformer.model.skills.learning import Constants, Learning
from edformer.model.skills.odds import Array, logit, sigmoid
from edformer.model.skills.tracing import Course, State, predictions
from edformer.training.fit.data.split import SplitDataset

MOST_ANSWERS = 100_000  # about so many are drawn, as whole learners
_ROUNDS = 12
_LONGEST_WAIT = 100  # answers
# At the default threshold, a mastered skill's next answer is to be right so often. That leaves room above
# 85%.
_THRESHOLD, _RIGHT_IF_MASTERED = 0.8, 0.87
_LEAST_MASTERED = 100  # with fewer answers in mastered skills, the margin is not fitted
_STEP = 1e-3  # for differences that stand for derivatives
# The constants of either sign. `fading` is a share, and all others are fitted as logarithms.
_SIGNED = np.isin(
    Constants._fields, ["start", "after_right", "after_wrong", "warmth", "momentum", "saturation", "floor"]
)
_FADING = Constants._fields.index("fading")
# The precisions of the priors: of each constant, and of each skill's start and the logarithm of its rate.
_PRIOR, _START_PRIOR, _RATE_PRIOR = 2.0, 10.0, 3.0


class _Sample:
    """Some learners' answers. Each question's easiness was measured without the learner's own fold."""

    def __init__(
        self, data: SplitDataset, course: Course, curriculum: Curriculum, folds: Sequence[Curriculum]
    ) -> None:
        share, random, answers = MOST_ANSWERS / data.dataset.event_count, np.random.default_rng(0), []
        for log, split in data:
            for learner in np.flatnonzero(random.random(len(log.learners)) < share).tolist() or [0]:
                events = log.history(learner)[:MOST_ANSWERS]
                own, fold = answers_of(curriculum, events), folds[split.folds[learner]]
                own["easiness"] = fold.easiness_of(fold.rows(events["content"][answered(events)]))
                answers.append(own)
        self._answers, self._offsets = np.concatenate(answers), np.cumsum([0, *map(len, answers)])
        self._course, self._state = course, State.new(course, len(course.typical))
        pool = curriculum.pool(np.append(curriculum.codes, -1)[self._answers["question"]])
        weights = _weights(learner_of_events(self._offsets)[pool.question], pool.skill, pool.question)
        by_pair = pool.skill, self._answers["outcome"][pool.question], weights
        self.skills, self.outcomes, self.weights = (one.repeat(2) for one in by_pair)

    def logits(self, raw: Array, own: Array) -> Array:
        """The two predictions of each skill of each answer, in turn."""
        return self.traced(raw, own)[:, :2].ravel()

    def traced(self, raw: Array, own: Array) -> Array:
        """`own` has a row of the skills' starts, and one of the logarithms of their rates."""
        constants, logits = _constants(raw), np.empty((len(self.skills) // 2, 3))
        starts = self._course.typical + constants.start + own[0]
        course = self._course._replace(constants=constants, starts=starts, rates=np.exp(own[1]))
        predictions(course, self._state, self._answers, self._offsets, logits)
        return logits


def fit_learning(
    data: SplitDataset,
    vocabulary: Vocabulary,
    folds: Sequence[Vocabulary],
    features: FeatureSettings,
    base: Learning,
) -> Learning:
    """`folds` has a vocabulary for each fold, measured without it. The fit starts from `base`, its prior.

    Newton's method takes turns between the constants and the skills' own figures. All skills' derivatives
    come from one pass, since a skill's figures move only its own predictions.
    """
    curriculum = Curriculum(vocabulary, data.dataset.catalogue)
    course = course_of(curriculum, base, features)
    sample = _Sample(data, course, curriculum, [Curriculum(one, data.dataset.catalogue) for one in folds])
    raw = usual = _raw(base.constants)
    own = usual_own = np.array([course.starts - course.typical - base.constants.start, np.log(course.rates)])
    priors = np.array([[_START_PRIOR], [_RATE_PRIOR]])

    def loss(raw: Array, own: Array) -> float:
        penalty = _PRIOR * ((raw - usual) ** 2).sum() + (priors * (own - usual_own) ** 2).sum()
        return float(
            np.logaddexp(0, sample.logits(raw, own) * (1 - 2 * sample.outcomes)) @ sample.weights
            + penalty / 2
        )

    def derivatives(moves: Sequence[tuple[Array | float, Array | float]]) -> tuple[Array, Array, Array]:
        logits = sample.logits(raw, own)
        slopes = (
            np.array([sample.logits(raw + _STEP * a, own + _STEP * b) - logits for a, b in moves]) / _STEP
        )
        chances = sigmoid(logits)
        return slopes, sample.weights * (sample.outcomes - chances), sample.weights * chances * (1 - chances)

    def by_skill(values: Array) -> Array:
        return np.bincount(sample.skills, values, curriculum.size)

    for _ in range(_ROUNDS):
        slopes, errors, weights = derivatives([(one, 0.0) for one in np.eye(len(raw))])
        curvature = slopes * weights @ slopes.T + _PRIOR * np.eye(len(raw))
        step = np.linalg.solve(curvature, slopes @ errors - _PRIOR * (raw - usual))
        raw = _improved(raw, step, lambda trial, own=own: loss(trial, own))  # type: ignore[misc]

        slopes, errors, weights = derivatives([(0.0, one[:, None]) for one in np.eye(2)])
        curvature = np.array([[by_skill(one * other * weights) for one in slopes] for other in slopes]).T
        gradient = np.array([by_skill(one * errors) for one in slopes]) - priors * (own - usual_own)
        step = np.linalg.solve(curvature + np.diag(priors[:, 0]), gradient.T[..., None])[..., 0].T
        own = _improved(own, step, lambda trial, raw=raw: loss(raw, trial))  # type: ignore[misc]

    starts, rates = (
        dict(zip(curriculum.skills, row.round(4).tolist(), strict=False)) for row in (own[0], np.exp(own[1]))
    )
    margin = _margin(sample.traced(raw, own)[:, 2], sample.outcomes[::2], sample.weights[::2], base.margin)
    return Learning(_constants(raw), margin, curriculum.kind, starts, rates)


def _margin(levels: Array, outcomes: Array, weights: Array, usual: float) -> float:
    """The smallest margin at which the next answer in a mastered skill is right often enough."""
    margins = np.arange(0, 0.65, 0.05)
    counted = weights * (levels >= logit(_THRESHOLD) + margins[:, None])
    totals = counted.sum(1)
    if totals[0] ** 2 <= _LEAST_MASTERED * (counted[0] ** 2).sum():
        return usual
    return round(
        float(min(margins[counted @ outcomes >= _RIGHT_IF_MASTERED * totals], default=margins[-1])), 2
    )


def _weights(learners: Array, skills: Array, answers: Array) -> Array:
    """A state counts for as long as it stood, since a teacher looks at any moment, not at each answer."""
    order, waited = np.lexsort((skills, learners)), np.full(len(skills), _LONGEST_WAIT)
    same = (np.diff(learners[order]) == 0) & (np.diff(skills[order]) == 0)
    waited[order[1:][same]] = np.diff(answers[order])[same].clip(max=_LONGEST_WAIT)
    # In all they come to less than one for each answer, since they are uneven and are used twice.
    return np.asarray(waited / waited.mean() / 4)


def _improved(point: Array, step: Array, loss: Callable[[Array], float]) -> Array:
    """The point after the longest of a few steps in this direction that lowers the loss, if any does."""
    before, step = loss(point), step / max(1.0, abs(step).max())
    return next(
        (point + step * size for size in (1, 0.5, 0.2, 0.05) if loss(point + step * size) < before), point
    )


def _raw(constants: Constants) -> Array:
    raw = np.array(constants)
    raw[_FADING] /= 1 - raw[_FADING]
    return np.where(_SIGNED, raw, np.log(np.where(_SIGNED, 1, raw)))


def _constants(raw: Array) -> Constants:
    values = np.where(_SIGNED, raw, np.exp(raw))
    values[_FADING] /= 1 + values[_FADING]
    return Constants._make(values.tolist())
