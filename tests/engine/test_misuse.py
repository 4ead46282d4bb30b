import logging
from dataclasses import replace

import pytest

from edformer.engine.metrics import Metrics
from edformer.engine.misuse import MisuseWatch
from edformer.events import NO_TIME, Event
from edformer.features.featuriser import FeatureSettings
from edformer.ids import NO_ID
from edformer.learners.history import History
from edformer.learners.learner import Arrival, Learner, apply

NOW, DATED = 1_700_000_000, FeatureSettings(dates=True)


@pytest.mark.parametrize(
    ("features", "times", "container", "counted"),
    [
        (DATED, [NOW, NOW + 900, NOW + 5000], NO_ID, 3),
        (DATED, [NOW * 1000, NOW * 1000 + 9000, NO_TIME, NOW * 1000 + 9001], NO_ID, 0),
        (FeatureSettings(), [0, 25, 61, 61], NO_ID, 2),
        (FeatureSettings(), [NOW, NOW + 25_000], NO_ID, 0),  # twenty days on a learner's own clock
        (FeatureSettings(), [0, 25, 61], 7, 0),
        (replace(DATED, times=False), [NOW, NOW + 25], NO_ID, 0),
    ],
)
def test_times_like_seconds_are_counted_and_warned_of_once(features, times, container, counted, caplog):
    metrics, learner = Metrics(), Learner(b"", History(0, bytearray(), bytearray()), {})
    watch = MisuseWatch(features, metrics)
    for row, time in enumerate(times):
        applied = apply(learner, [], [Arrival(0, Event(row, 1, container, time))], {})
        watch.check(applied, row)
        learner = applied.learner
    assert f"edformer_times_like_seconds_total {counted}.0".encode() in metrics.text()
    warned = [(one.levelno, "seconds" in one.message) for one in caplog.records]
    assert warned == [(logging.WARNING, True)] * bool(counted)
