"""Which of the optional signals a log has."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edformer.model.blocks import learner_of_events
from edformer.model.dataset import Dataset, blocks
from edformer.model.events import LECTURE, NO_TIME, UNKNOWN, Log
from edformer.model.features.featuriser import FeatureSettings

FIRST_DATE = 10**11  # as ms since 1970, this is in 1973; no learner's own clock runs so long
_NOTHING = FeatureSettings(True, False, False, False, False, False)


def feature_settings(dataset: Dataset, current_gap: bool, base: FeatureSettings | None) -> FeatureSettings:
    """The settings with every signal that the log has, or that the model to fine-tune, `base`, had."""
    settings = replace(base or _NOTHING, current_gap=current_gap)
    if dataset.pass_mark is not None and 0 < dataset.pass_mark <= 1:  # or it is not on the scale of scores
        settings = replace(settings, pass_mark=dataset.pass_mark)
    highest_wrong, lowest_right = -np.inf, np.inf
    for log in blocks(dataset):
        if log.details is not None:
            scores, outcomes = log.details["score"], log.events["outcome"]
            highest_wrong = np.nanmax(scores[outcomes == 0], initial=highest_wrong)
            lowest_right = np.nanmin(scores[outcomes == 1], initial=lowest_right)
        seen = {name: True for name, found in _signals(log).items() if found}
        longest = max(int(_gaps(log).max(initial=0)), settings.longest_gap or 0)
        settings = replace(settings, **seen, longest_gap=longest or None)
    # Where a log has both outcomes and scores, they show its pass mark.
    if (
        dataset.pass_mark is None
        and highest_wrong < lowest_right <= 1
        and not highest_wrong < settings.pass_mark <= lowest_right
    ):
        settings = replace(settings, pass_mark=float(lowest_right))
    return settings


def _gaps(log: Log) -> NDArray[np.int64]:
    """The ms from each event that has a time to its learner's next such event."""
    timed = log.events["time"] != NO_TIME
    return np.diff(log.events["time"][timed])[np.diff(learner_of_events(log.offsets)[timed]) == 0]  # type: ignore[no-any-return]


def _signals(log: Log) -> dict[str, np.bool_]:
    events = log.events
    return {
        "chosen_options": (events["option"] != UNKNOWN).any(),
        "times": _gaps(log).any(),  # times that never change carry no information
        "elapsed": (events["prior_elapsed"] > 0).any(),
        "explanations": (events["prior_explanation"] != UNKNOWN).any(),
        "lectures": (events["kind"] == LECTURE).any(),
        "dates": 2 * (events["time"] >= FIRST_DATE).sum() > (events["time"] > 0).sum(),
    }
