import numpy as np
import pytest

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
