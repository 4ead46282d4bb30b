"""Prometheus metrics. Under `serve`, every worker's are summed through files in a shared folder."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from edformer.evaluation.scores import CalibrationBin
from edformer.events import LONG_CONTAINER

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
VERSION_LABEL = "model_version"
BINS = 10
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 512, 2048, 10_000)
_LIVE = {
    "answers": "First outcomes, by tenth of the prediction.",
    "predicted": "The sum of their predictions.",
    "correct": "How many of them were right.",
}


class LiveScores(NamedTuple):
    log_loss: float | None
    bins: list[CalibrationBin]


class Metrics:
    def __init__(self, version: str = "") -> None:
        own = self._registry = CollectorRegistry()
        if FOLDER_VARIABLE in os.environ:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"edformer_{name}", meaning, labels, registry=own)

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(f"edformer_{name}", meaning, labels, registry=own, buckets=buckets)

        requests = histogram("request_seconds", "Time to answer.", _SECONDS, "method", "route", "status")
        stages = histogram("stage_seconds", "Time in each stage. Score includes model.", _SECONDS, "stage")
        self.requests, self.stages = cache(requests.labels), cache(stages.labels)  # `labels` is slow
        self.batch_rows = histogram("batch_rows", "Rows in a batch.", _ROWS)
        self._predictions = counter("predictions", "Questions scored.")
        self._unknown = counter("unknown_content", "Questions scored that the model does not know.")
        self.long_container_events = counter(
            "long_container_events", f"Events that joined a container of {LONG_CONTAINER} or more."
        )
        self.times_like_seconds = counter("times_like_seconds", "Events whose time seems to be in seconds.")
        self.ignored_outcomes = counter("ignored_outcomes", "Rows sent to /predict with an outcome.")
        self.ignored_elapsed_times = counter(
            "ignored_elapsed_times", "Answers sent to /feedback with an elapsed_time that is no duration."
        )
        self._hits = counter("cache_hits", "Windows scored by a cached step.")
        self._misses = counter("cache_misses", "Windows computed in full.")
        self._log_loss = [
            counter("live_log_loss", "The sum of log loss over first outcomes."),
            counter("model_live_log_loss", "That sum by model.", VERSION_LABEL).labels(version),
        ]
        live = [
            (counter(f"live_{name}", text, "bin"), counter(f"model_live_{name}", text, VERSION_LABEL, "bin"))
            for name, text in _LIVE.items()
        ]
        self._bins = [
            [(of_all.labels(number), by_model.labels(version, number)) for of_all, by_model in live]
            for number in range(BINS)
        ]

    def stage(self, name: str) -> AbstractContextManager[object]:
        return self.stages(name).time()

    def count_predictions(self, known: Sequence[bool]) -> None:
        """For each question scored, whether the model knows it."""
        self._predictions.inc(len(known))
        self._unknown.inc(len(known) - sum(known))

    def count_windows(self, cached: int, total: int) -> None:
        self._hits.inc(cached)
        self._misses.inc(total - cached)

    def count_outcomes(self, outcomes: Sequence[tuple[float, int]]) -> None:
        """Each is a prediction that was served, and its outcome."""
        bins = defaultdict(list)
        for prediction, outcome in outcomes:
            bins[min(int(prediction * BINS), BINS - 1)].append((prediction, outcome))
        for number, pairs in bins.items():
            amounts = len(pairs), *map(sum, zip(*pairs, strict=True))
            for (of_all, of_model), amount in zip(self._bins[number], amounts, strict=True):
                of_all.inc(amount)
                of_model.inc(amount)
        if outcomes:
            loss = -sum(math.log(max(p if right else 1 - p, 1e-7)) for p, right in outcomes)
            for total in self._log_loss:
                total.inc(loss)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def live_scores(self) -> dict[str, LiveScores]:
        """By the version of the model that was in use when each outcome came."""
        versions: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
        for metric in self._registry.collect():
            for sample in metric.samples:
                if VERSION_LABEL in sample.labels and sample.name.endswith("_total"):
                    key = metric.name.removeprefix("edformer_model_live_"), sample.labels.get("bin", "")
                    versions[sample.labels[VERSION_LABEL]][key] = sample.value
        return {version: _live_scores(totals) for version, totals in versions.items()}


def _live_scores(totals: dict[tuple[str, str], float]) -> LiveScores:
    bins = [
        CalibrationBin(int(count), totals["predicted", number] / count, totals["correct", number] / count)
        for number in map(str, range(BINS))
        if (count := totals.get(("answers", number)))
    ]
    answers = sum(one.rows for one in bins)
    return LiveScores(totals["log_loss", ""] / answers if answers else None, bins)
