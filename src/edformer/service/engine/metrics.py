"""Prometheus metrics. Under `serve`, prometheus_client's multiprocess mode sums those of all workers."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import MappingProxyType, SimpleNamespace

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from edformer.model.backends.runner import Effort

BINS = 10
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 512, 2048, 10_000)
_LIVE = {
    "answers": "First outcomes, by tenth of the prediction.",
    "predicted": "The sum of their predictions.",
    "correct": "How many of them were right.",
}


class Stopwatch:
    """Times stages that follow one another."""

    def __init__(self, stages: Callable[[str], Histogram]) -> None:
        self._stages, self._began = stages, time.perf_counter()

    def end(self, stage: str) -> None:
        began, self._began = self._began, time.perf_counter()
        self._stages(stage).observe(self._began - began)


class Metrics:
    def __init__(self, all_workers: bool = False) -> None:
        """`all_workers` needs PROMETHEUS_MULTIPROC_DIR, and a process may then have only one `Metrics`."""
        self._registry = CollectorRegistry()
        own = None if all_workers else self._registry
        if all_workers:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "edformer", registry=own)

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(name, meaning, labels, "edformer", registry=own, buckets=buckets)

        requests = histogram("request_seconds", "Time to answer.", _SECONDS, "method", "route", "status")
        stages = histogram("stage_seconds", "Time in each stage. Score includes model.", _SECONDS, "stage")
        self.requests, self.stages = cache(requests.labels), cache(stages.labels)
        self.batch_rows = histogram("batch_rows", "Rows in a batch.", _ROWS)
        self._predictions = counter("predictions", "Questions scored.")
        self._unknown = counter("unknown_content", "Questions scored that the model does not know.")
        self._hits = counter("cache_hits", "Windows scored by a cached step.")
        self._misses = counter("cache_misses", "Windows computed in full.")
        self._log_loss = counter("live_log_loss", "The sum of log loss over first outcomes.", "model_version")
        self._live = [counter(f"live_{name}", text, "model_version", "bin") for name, text in _LIVE.items()]
        self._bins: dict[str, list[list[Counter]]] = {}

    def add_version(self, version: str) -> None:
        """Starts a model version's series at 0, so that Prometheus sees their first increase."""
        self._log_loss.labels(version)
        self._bins[version] = [[one.labels(version, at) for one in self._live] for at in range(BINS)]

    def stopwatch(self) -> Stopwatch:
        return Stopwatch(self.stages)

    def count_predictions(self, known: Sequence[bool]) -> None:
        """`known` tells, for each question that was scored, whether the model knows it."""
        _add(self._predictions, len(known))
        _add(self._unknown, len(known) - sum(known))

    def count_effort(self, effort: Effort) -> None:
        if effort.windows:
            _add(self._hits, effort.stepped)
            _add(self._misses, effort.windows - effort.stepped)
            self.stages("model").observe(effort.seconds)

    def count_outcomes(self, version: str, outcomes: Sequence[tuple[float, int, int]]) -> None:
        """Adds served predictions with their outcomes to the counters of live scores."""
        bins = defaultdict(list)
        for prediction, outcome, _ in outcomes:
            bins[min(int(prediction * BINS), BINS - 1)].append((prediction, outcome))
        for number, pairs in bins.items():
            amounts = len(pairs), *map(sum, zip(*pairs, strict=True))
            for counter, amount in zip(self._bins[version][number], amounts, strict=True):
                _add(counter, amount)
        if outcomes:
            loss = -sum(math.log(max(p if right else 1 - p, 1e-7)) for p, right, _ in outcomes)
            self._log_loss.labels(version).inc(loss)

    def text(self, gauges: Mapping[str, tuple[str, float | None]] = MappingProxyType({})) -> bytes:
        """`gauges` are the same in every worker, so they are not summed. Each has its meaning and value."""
        families = [
            GaugeMetricFamily(f"edformer_{name}", *one) for name, one in gauges.items() if one[1] is not None
        ]
        return generate_latest(self._registry) + generate_latest(SimpleNamespace(collect=lambda: families))


def _add(counter: Counter, amount: float) -> None:
    if amount:  # even adding 0 takes a lock and a system call
        counter.inc(amount)
