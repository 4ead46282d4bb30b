import numpy as np
import pytest

from edformer.model.features.own_inputs import specification
from edformer.training.datasets.simulator import simulate
from edformer.training.evaluation.scores import score, sigmoid
from edformer.training.fit.data.split import FOLDS, split_learners
from edformer.training.fit.measures import Measures
from edformer.training.fit.trees import sample
from edformer.training.fit.trees.fit import fit_trees
from edformer.training.fit.trees.sample import Sample, draw_sample

SPEC = specification()
USED = [SPEC.index(name) for name in ("elo", "selection", "rating", "discrimination")]


def drawn(count, logit, seed):
    random, tokens = np.random.default_rng(seed), np.zeros((count, len(SPEC.columns)), np.float32)
    tokens[:, USED] = random.normal(size=(count, len(USED)))
    tokens[:, SPEC.index("overall.seen") :][:, :16] = np.tile(tokens[:, USED], 4)  # as real inputs overlap
    truth = sigmoid(logit(*tokens[:, USED].T))
    return Sample(tokens, (random.random(count) < truth).astype(np.int8), np.arange(count) % FOLDS), truth


@pytest.mark.parametrize(
    ("count", "logit", "regret"),
    [
        (300, lambda elo, *_: elo, 0.008),  # five free weights would lose 5 / (2 * 300)
        (4000, lambda elo, a, *_: elo / 2 + a - 1, 0.003),
        (10_000, lambda elo, _, a, b: elo + 2 * (a > 0) * (b > 0), 0.015),
    ],
)
def test_the_fit_comes_close_to_the_true_chances_of_new_rows(count, logit, regret, capfd):
    trees, (new, truth) = fit_trees(drawn(count, logit, 0)[0], SPEC, None, 0).mean(), drawn(20_000, logit, 1)
    scores = score(new.outcomes, sigmoid(trees.logits(SPEC, new.tokens)))
    assert scores.log_loss < score(new.outcomes, truth).log_loss + regret
    assert capfd.readouterr().out == ""


def test_a_folds_model_has_not_learnt_from_the_fold():
    rows, _ = drawn(5000, lambda elo, *_: elo, 0)
    own = rows.folds == 3
    rows.tokens[own, SPEC.index("run.ability")] = (
        2.0 * rows.outcomes[own] - 1
    )  # only this fold gives itself away
    rows.tokens[:, SPEC.index("pairs.mean")] = rows.outcomes * own + np.random.default_rng(0).random(5000) / 9
    tokens = rows.tokens[own]
    hidden = tokens.copy()
    hidden[:, SPEC.index("run.ability")] = 0
    trees = fit_trees(rows, SPEC, None, 0)
    moved = [
        np.abs(one.logits(SPEC, tokens) - one.logits(SPEC, hidden)).max()
        for one in map(trees.without, (3, 4))
    ]
    assert moved[0] < 1e-4 < 0.01 < moved[1]


def test_a_large_log_gives_a_bounded_sample_with_new_questions_and_rows_without_times(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 4000)
    data = split_learners(simulate(100, 20_000, seed=0, questions=100))
    rows = draw_sample(data, Measures.of(data, current_gap=True).for_trees(0), 0)
    assert 3700 < len(rows.outcomes) < 4300
    later = rows.tokens[rows.tokens[:, SPEC.index("order")] > 5]
    assert 0.01 < (later[:, SPEC.index("support")] == 0).mean() < 0.06
    assert 0.01 < (later[:, SPEC.index("has_gap")] == 0).mean() < 0.06
