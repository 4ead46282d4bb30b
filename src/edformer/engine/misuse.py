"""Signs that a client sends its rows wrongly. Each is counted in a metric, and warned of once."""

import logging
from collections.abc import Sequence

from edformer.engine.changes import Change
from edformer.engine.instruments import Counter
from edformer.engine.metrics import Metrics
from edformer.events import LONG_CONTAINER, NO_TIME
from edformer.features.featuriser import FeatureSettings
from edformer.learners.history import History
from edformer.learners.learner import Applied

logger = logging.getLogger(__name__)

QUICKEST = 200  # ms. Nobody reads a question and answers it in less.
DATES_IN_SECONDS = range(10**9, 10**10)  # from 2001 on. As milliseconds they are all in early 1970.

_LONG_CONTAINER = (
    f"a learner has more than {LONG_CONTAINER} events in a row with one task_container_id. Predictions do "
    "not learn from outcomes in their own container: send a new id for each set of questions "
    "shown together, or none. edformer_long_container_events_total counts further cases."
)
_SECONDS = (
    "a timestamp looks like seconds, and the model reads milliseconds: it would take a day for a minute and "
    "a half. Multiply times by 1000. edformer_times_like_seconds_total counts further cases."
)
_OUTCOME = (
    "a row sent to /predict has answered_correctly, which is ignored: the question stays pending until "
    "/feedback gives its outcome. /events records both at once. edformer_ignored_outcomes_total counts "
    "further cases."
)
_ELAPSED_TIME = (
    "an answer sent to /feedback has an elapsed_time that is not a number of milliseconds from 0 up. The "
    "outcome is recorded without it. edformer_ignored_elapsed_times_total counts further cases."
)


class MisuseWatch:
    def __init__(self, features: FeatureSettings, metrics: Metrics) -> None:
        self._features, self._metrics, self._said = features, metrics, set[str]()

    def check(self, applied: Applied, known: int) -> None:
        """Looks at the events that a learner has gained, which follow the `known` that they had."""
        self._count(self._metrics.long_container_events, applied.crowded, _LONG_CONTAINER)
        if self._features.times:
            history = applied.learner.history
            count = sum(self._in_seconds(history, index) for index in range(known, history.stop))
            self._count(self._metrics.times_like_seconds, count, _SECONDS)

    def check_ignored(self, changes: Sequence[Change]) -> None:
        """Looks at requests that have been carried out."""
        for change in changes:
            self._count(self._metrics.ignored_outcomes, change.ignored_outcomes, _OUTCOME)
            self._count(self._metrics.ignored_elapsed_times, change.ignored_times, _ELAPSED_TIME)

    def _in_seconds(self, history: History, index: int) -> bool:
        time = history.time(index)
        if time == NO_TIME:
            return False
        if self._features.dates and time in DATES_IN_SECONDS:
            return True
        return (
            index > history.start
            and 0 < time - history.time(index - 1) < QUICKEST
            and not history.share_container(index, index - 1)
        )

    def _count(self, metric: Counter, count: int, warning: str) -> None:
        if count:
            metric.inc(count)
            if warning not in self._said:
                self._said.add(warning)
                logger.warning(warning)
