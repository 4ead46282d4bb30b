"""What the measurements run on: a model, and a Redis filled with simulated histories."""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from edformer.model.blocks import container_of_events
from edformer.model.events import Log
from edformer.model.folder.files import FORMAT_VERSION
from edformer.model.times import now_ms
from edformer.training.datasets.catalogue_writer import write_catalogue
from edformer.training.datasets.simulator import simulate
from edformer.training.datasets.writer import write_log
from tests.harness.paths import ROOT
from tests.harness.redis import Redis
from tests.harness.service import Service

TOOLS = ROOT / ".tools"
QUESTIONS = 10_000
ROOMY = "--cache-mb", "1280"  # holds every learner of the contenders that share a service
_SOURCE = simulate(200, 40_000, seed=0, questions=QUESTIONS)


def model_for(preset: str) -> Path:
    """Its network takes two steps, since weights do not affect speed. It is kept for the next run.

    The log has chosen options, so the transformer is run whatever its trust.
    """
    folder = TOOLS / "benchmark"
    model = folder / f"format-{FORMAT_VERSION}" / preset
    if not model.exists():
        write_log(folder / "log.csv", [_SOURCE.block(0)])
        write_catalogue(folder / "questions.csv", folder / "lectures.csv", _SOURCE.catalogue)
        command = f"train log.csv --questions questions.csv --preset {preset} --max-steps 2 --out"
        subprocess.run([sys.executable, "-m", "edformer", *command.split(), model], cwd=folder, check=True)
    return model


def histories(lengths: Sequence[int], source: Log | None = None) -> Log:
    """Learner n has `lengths[n]` events, cut from a log, by default a simulated one, up to an hour ago."""
    source = source or _SOURCE.block(0)
    events, offsets = np.resize(source.events, sum(lengths)), np.cumsum([0, *lengths])
    events["row"], containers = np.arange(len(events)), container_of_events(events, offsets)
    events["time"] = (
        now_ms() - 3_600_000 - 20_000 * (containers[offsets[1:] - 1].repeat(lengths) - containers)
    )
    return Log(list(map(str, range(len(lengths)))), offsets, events, source.names)


def staggered(learners: int) -> list[int]:
    """Lengths past 128, spread so that anchors move as often as in the long run: once in 64 events."""
    return [129 + 37 * number % 64 for number in range(learners)]


@contextmanager
def edformer(model: Path, lengths: Sequence[int], *flags: str) -> Iterator[Service]:
    with Redis() as redis, TemporaryDirectory() as scratch:
        write_log(log := Path(scratch, "log.parquet"), [histories(lengths)])
        command = [
            sys.executable,
            "-m",
            "edformer",
            "import",
            str(log),
            "--store",
            redis.url,
            f"--model={model}",
        ]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        began = time.perf_counter()
        with Service(model, redis.url, *flags) as service:
            seconds, mib = time.perf_counter() - began, service.memory() >> 20
            print(f"  ({' '.join([model.name, *flags])}: ready in {seconds:.0f} s, {mib} MiB)", flush=True)
            yield service


def metrics(service: Service) -> Counter[str]:
    """The service's totals so far. Those of a stage go by its name."""
    totals = Counter[str]()
    for family in text_string_to_metric_families(httpx.get(f"{service.url}/metrics").text):
        for name, labels, value, *_ in family.samples:
            key = labels["stage"] if name == "edformer_stage_seconds_sum" else name.removeprefix("edformer_")
            totals[key] += value  # type: ignore[assignment]  # a Counter adds and subtracts floats too
    return totals
