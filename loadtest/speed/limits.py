"""What one core of this machine can do, and how near the network comes to that."""

import time
from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from edformer.model.backends.backend import Step
from edformer.model.backends.options import BackendOptions
from edformer.model.network.presets import DEFAULT_PRESET
from edformer.service.engine.model import Model
from loadtest.speed.clients import GROUP
from loadtest.speed.report import report
from loadtest.speed.stage import histories, model_for

TOKENS = 96  # the mean window


def limits(seconds: float) -> None:
    square, large = np.ones((1024, 1024), np.float32), np.ones((1 << 17, 1024), np.float32)
    with threadpool_limits(1):
        arithmetic = 1024**3 / _seconds(partial(np.matmul, square, square), seconds / 5)
        memory = large.nbytes / _seconds(partial(np.matmul, large, square[0]), seconds / 5)
    kernels = " ".join({one["architecture"] for one in threadpool_info() if "architecture" in one})
    report("one core: multiplications in a large matrix product", arithmetic / 1e9, f"billion/s ({kernels})")
    report("one core: reading memory", memory / 1e9, "GB/s")
    for preset in DEFAULT_PRESET, "b-2":
        _network(preset, arithmetic, memory, seconds / 5)


def _network(preset: str, arithmetic: float, memory: float, seconds: float) -> None:
    """The limits count only the layers' matrices, and one reading of each learner's cached window."""
    model = Model(model_for(preset), BackendOptions(cache_bytes=1 << 30, threads=1))
    backend, size = model.backend, model.folder.preset
    tokens = model.featuriser.history_tokens(histories([1000]).events)
    slots = range(1, 12 * GROUP + 1)
    backend.steps([Step(tokens[:TOKENS], slot, 0, 1) for slot in slots])
    batches = cycle([[Step(tokens[slot:][:1], slot, TOKENS, 1) for slot in slots[n::12]] for n in range(12)])
    token = size.layers * (12 + 4 * size.feed_forward) * size.width**2 / arithmetic
    reading = 4 * size.sources * TOKENS * size.width / memory
    work: dict[str, tuple[Callable[[], object], int, float]] = {
        f"a step, among {GROUP}": (lambda: backend.steps(next(batches)), GROUP, token + reading),
        "a candidate": (partial(backend.candidates, tokens, 1, TOKENS), len(tokens), token),
        "a token of a window": (partial(backend.windows, [tokens[:TOKENS]] * 2), 2 * TOKENS, token),
    }
    for name, (call, count, least) in work.items():
        report(
            f"{preset}, one core: {name}",
            _seconds(call, seconds) / count * 1e6,
            f"µs ({least * 1e6:.0f} at best)",
        )


def _seconds(call: Callable[[], object], seconds: float) -> float:
    """The median of a call, over so long."""
    ends = [time.perf_counter()]
    while len(ends) < 4 or ends[-1] - ends[0] < seconds:
        call()
        ends.append(time.perf_counter())
    return float(np.median(np.diff(ends)))
