import math

import pytest

from edformer.model.features.own_inputs import specification

RULE = specification(1).window


def test_the_anchor_follows_its_formula():
    for index in range(1000):
        assert RULE.anchor(index) == max(0, math.ceil((index + 1 - 128) / 64) * 64)


@pytest.mark.parametrize(("first", "stop"), [(0, 0), (0, 1), (0, 128), (0, 129), (127, 193), (200, 700)])
def test_spans_predict_each_event_once_from_its_own_anchor(first, stop):
    found = list(RULE.spans(first, stop))
    predicted = [(index, span.start) for span in found for index in range(span.first, span.stop)]
    assert predicted == [(index, RULE.anchor(index)) for index in range(first, stop)]
    assert all(span.stop - span.start <= 128 for span in found)


def test_scattered_events_get_one_window_for_each_anchor():
    assert RULE.spans_of([3, 3, 9, 192, 199]) == [(0, 3, 10), (128, 192, 200)]
