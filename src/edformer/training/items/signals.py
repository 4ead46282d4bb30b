"""Which of the optional signals a log has."""

from dataclasses import replace

import numpy as np

from edformer.events import LECTURE, NO_TIME, UNKNOWN, Log
from edformer.features.featuriser import FeatureSettings
from edformer.logs.blocks import learner_of_events
from edformer.logs.dataset import Dataset, blocks

FIRST_DATE = 10**11  # ms from 1970 is in 1973. No learner's own clock runs for so long.
_NOTHING = FeatureSettings(True, False, False, False, False, False)


def feature_settings(dataset: Dataset, current_gap: bool, base: FeatureSettings | None) -> FeatureSettings:
    """With the signals of the log, and those of the model that it fine-tunes."""
    settings = replace(base or _NOTHING, current_gap=current_gap)
    for log in blocks(dataset):
        settings = replace(settings, **{name: True for name, seen in _signals(log).items() if seen})
    return settings


def _signals(log: Log) -> dict[str, np.bool_]:
    events = log.events
    timed = events["time"] != NO_TIME
    times, learners = events["time"][timed], learner_of_events(log.offsets)[timed]
    return {
        "chosen_options": (events["option"] != UNKNOWN).any(),
        "times": ((np.diff(times) != 0) & (np.diff(learners) == 0)).any(),  # a clock that stands says nothing
        "elapsed": (events["prior_elapsed"] > 0).any(),
        "explanations": (events["prior_explanation"] != UNKNOWN).any(),
        "lectures": (events["kind"] == LECTURE).any(),
        "dates": (times >= FIRST_DATE).any(),
    }
