import numpy as np
import pytest

from edformer.model.scoring import Scoring
from edformer.model.skills.odds import logit, sigmoid
from edformer.service.tutoring.forecast import DAY_VARIANCE, UNKNOWN_SHARE, forecast


@pytest.mark.parametrize("variance", [0.0, 0.3, 1.5])
def test_it_agrees_with_drawn_tests_whose_answers_share_one_unknown(variance):
    random, shared = np.random.default_rng(0), UNKNOWN_SHARE * variance + DAY_VARIANCE
    chances = random.uniform(0.3, 0.95, 40)
    logits = logit(chances) * np.sqrt(1 + np.pi * shared / 8) + random.normal(0, shared**0.5, (50_000, 1))
    results = (random.random(logits.shape) < sigmoid(logits)).mean(1)
    said = forecast(chances, variance, 0.6)
    assert said.expected == pytest.approx(results.mean(), abs=0.005)
    assert said.chance_to_pass == pytest.approx((results >= 0.6).mean(), abs=0.01)
    assert [said.low, said.high] == pytest.approx(np.quantile(results, [0.1, 0.9]), abs=0.026)


@pytest.mark.parametrize(("pass_mark", "chance"), [(0, 1), (0.01, 0.7), (1, 0.7)])
def test_a_test_of_one_question_is_passed_by_getting_it_right(pass_mark, chance):
    assert forecast(np.array([0.7]), 0.2, pass_mark) == pytest.approx((0.7, 0, 1, chance), abs=0.005)


def test_with_partial_credit_it_agrees_with_drawn_scores():
    random, shared = np.random.default_rng(0), UNKNOWN_SHARE * 0.3 + DAY_VARIANCE
    shares = [[0.5, 0, 0.3, 0, 0.2, *[0] * 6], [*[0] * 6, 0.2, 0, 0.3, 0, 0.5]]
    scoring = Scoring(shares, [0.1, 0.7], [0.1, 0.2], {"3": [0.2, -0.3], "4": [-1, 1]})
    chances = random.uniform(0.3, 0.95, 12)
    scores = scoring.distributions(range(12), chances)
    assert (scores >= -1e-12).all()
    logits = logit(chances) * np.sqrt(1 + np.pi * shared / 8) + random.normal(0, shared**0.5, (50_000, 1))
    given = scores[np.arange(12), (random.random(logits.shape) < sigmoid(logits)).astype(int)]
    results = (given.cumsum(-1) < random.random((*logits.shape, 1))).sum(-1).mean(1) / 10
    said = forecast(chances, 0.3, 0.6, scores)
    assert said.expected == pytest.approx(scoring.expected(range(12), chances).mean(), abs=1e-4)
    assert said.expected == pytest.approx(results.mean(), abs=0.005)
    assert said.chance_to_pass == pytest.approx((results >= 0.6 - 1e-9).mean(), abs=0.01)
    assert [said.low, said.high] == pytest.approx(np.quantile(results, [0.1, 0.9]), abs=0.01)
