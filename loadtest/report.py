"""Samples as a table, a JSON file and a plot."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from loadtest.scripts import SCRIPTS, Sample, roster

CLOSED, OPEN = "locust users", "requests a second"
HEADING = (
    f"{'scenario':<13}{'load':<24}{'predictions/s':>14}{'p50 ms':>9}{'p95 ms':>9}{'p99 ms':>9}"
    f"{'requests':>10}{'429':>7}{'failed':>8}"
)


@dataclass(frozen=True)
class Result:
    scenario: str
    load: int
    unit: str  # CLOSED or OPEN
    requests: int
    refused: int  # with 429
    failed: int  # in any other way
    accepted_a_second: float
    predictions_a_second: float
    p50_ms: float  # of the predictions that were answered
    p95_ms: float
    p99_ms: float

    @classmethod
    def of(cls, scenario: str, load: int, unit: str, samples: Sequence[Sample]) -> Self:
        seconds = max(one.ended for one in samples) - min(one.ended - one.ms / 1e3 for one in samples)
        accepted = [one for one in samples if one.status == 200]
        refused = sum(one.status == 429 for one in samples)
        latencies = [one.ms for one in accepted if one.predictions] or [math.nan]
        return cls(
            scenario,
            load,
            unit,
            len(samples),
            refused,
            len(samples) - len(accepted) - refused,
            len(accepted) / seconds,
            sum(one.predictions for one in accepted) / seconds,
            *np.percentile(latencies, [50, 95, 99]).tolist(),
        )

    def __str__(self) -> str:
        return (
            f"{self.scenario:<13}{f'{self.load:,} {self.unit}':<24}{self.predictions_a_second:14,.0f}"
            f"{self.p50_ms:9.1f}{self.p95_ms:9.1f}{self.p99_ms:9.1f}"
            f"{self.requests:10,}{self.refused:7,}{self.failed:8,}"
        )


def write_report(results: Sequence[Result], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(list(map(asdict, results)), indent=1))
    figure = Figure((5 * len(SCRIPTS), 4), layout="constrained")
    for axes, scenario in zip(figure.subplots(1, len(SCRIPTS)), SCRIPTS, strict=True):
        for unit, name, colour in (CLOSED, "clients that wait", "C0"), (OPEN, "fixed arrival rate", "C1"):
            line = [one for one in results if (one.scenario, one.unit) == (scenario, unit)]
            load = [one.predictions_a_second for one in line]
            axes.plot(load, [one.p50_ms for one in line], "o-", color=colour, label=f"{name}, p50")
            axes.plot(load, [one.p99_ms for one in line], "^--", color=colour, label=f"{name}, p99")
        route = next(SCRIPTS[scenario](roster(1))).route  # a script's first request is the one that is timed
        axes.set(
            title=scenario, xlabel="predictions a second", ylabel=f"latency of {route}, ms", yscale="log"
        )
        axes.yaxis.set_major_formatter(LogFormatter())
        axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
        axes.set_xlim(left=0)
        axes.grid(alpha=0.3, which="both")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(folder / "latency.png", dpi=120)
