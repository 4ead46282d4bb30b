"""Replays a log while processes are killed, connections are dropped and requests are repeated.

It fails unless the store then holds exactly the log, and every prediction was `evaluate`'s.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from edformer.client.replay import replay
from edformer.errors import EdFormerError
from edformer.evaluation.evaluate import Evaluator
from edformer.events import QUESTION, Events, Log
from edformer.learners.transfer import export_logs
from edformer.logs.blocks import learner_range
from edformer.logs.simulator import simulate
from edformer.logs.source import open_log
from edformer.model.folder import read_folder
from edformer.stores.urls import open_store
from harness.faults import STORES, RepeatingClient, Schedule, deploy, fault_counts
from harness.model import brief_model
from harness.redis import HOST

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Plan:
    store: str = "redis"
    seed: int = 0
    servers: int = 1
    clients: int = 6
    group_size: int = 30
    worker_kills: int = 3
    store_kills: int = 6
    rate: float = 0.05  # of dropping a client's connection at each send, and of each kind of repeat


@dataclass(frozen=True)
class Outcome:
    faults: Counter[str]
    wrong_learners: list[str]  # whose stored history is not the log's
    largest_error: float  # of a prediction, against `evaluate`
    largest_change: float  # of a prediction, when its request was repeated

    @property
    def passed(self) -> bool:
        return not self.wrong_learners and self.largest_error <= TOLERANCE >= self.largest_change


def run(model: Path, log: Log, expected: NDArray[np.floating], plan: Plan, scratch: Path) -> Outcome:
    # Each client has its own learners, with about as many rows as the others.
    bounds = np.unique(np.searchsorted(log.offsets, np.linspace(0, len(log.events), plan.clients + 1)))
    shares = [learner_range(log, start, stop) for start, stop in pairwise(bounds)]
    with deploy(model, plan.store, plan.servers, scratch, plan.seed) as target:
        schedule = Schedule(target, len(log.events), plan.worker_kills, plan.store_kills, plan.seed)
        url = f"http://{HOST}:{target.front.port}"
        clients = [RepeatingClient(url, plan.rate, plan.seed + number) for number in range(len(shares))]

        def play(client: RepeatingClient, share: Log) -> NDArray[np.float64]:
            with client:
                return replay(client, share, plan.group_size, schedule.advance)

        target.front.rate = plan.rate
        for proxy in target.back:
            proxy.rate = plan.rate / 2 / len(target.back)  # a request makes several round trips to each node
        with ThreadPoolExecutor(len(clients)) as pool:
            served = np.concatenate(list(pool.map(play, clients, shares)))
        for proxy in target.back:
            proxy.rate = 0
        with closing(open_store(target.store_url)) as store:
            wrong = differing_learners(log, export_logs(store))
        return Outcome(
            fault_counts(target, schedule, clients),
            wrong,
            float(np.abs(served - expected)[log.events["kind"] == QUESTION].max()),
            max(client.largest_change for client in clients),
        )


def differing_learners(log: Log, exported: Iterable[Log]) -> list[str]:
    """Those who are missing or extra, or differ in any field of any event, or in their order."""

    def histories(logs: Iterable[Log]) -> dict[str, Events]:
        return {learner: one.history(n) for one in logs for n, learner in enumerate(one.learners)}

    def same(one: Events, other: Events) -> bool:
        return all(np.array_equal(one[name], other[name], equal_nan=True) for name in one.dtype.names or ())

    sent, stored = histories([log]), histories(exported)
    both = sent.keys() & stored.keys()
    return sorted((sent.keys() ^ stored.keys()) | {one for one in both if not same(sent[one], stored[one])})


def evaluate(model: Path, log: Log) -> NDArray[np.floating]:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return Evaluator(read_folder(model)).predict(log)[1][:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=STORES, default=Plan.store)
    parser.add_argument("--model", type=Path, help="without it, one is trained briefly")
    parser.add_argument("--log", type=Path, help="without it, one is simulated")
    parser.add_argument("--rows", type=int, default=50_000, help="a given log is cut after a whole learner")
    parser.add_argument("--servers", type=int, choices=[1, 2], default=1, help="that share the two workers")
    for name in "seed", "clients", "worker_kills", "store_kills":
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=getattr(Plan, name))
    flags = vars(parser.parse_args())
    model, path, rows = flags.pop("model"), flags.pop("log"), flags.pop("rows")
    plan = Plan(**flags)

    with TemporaryDirectory() as scratch:
        model = model or brief_model(Path(scratch))
        if path:
            log = open_log(path, known=read_folder(model).catalogue).block(0)
            log = learner_range(log, 0, min(len(log.learners), int(np.searchsorted(log.offsets, rows))))
        else:
            log = simulate(max(1, rows // 100), rows, plan.seed).block(0)
        outcome = run(model, log, evaluate(model, log), plan, Path(scratch))

    print(f"{len(log.events):,} rows of {len(log.learners):,} learners; {plan}")
    for fault, count in sorted(outcome.faults.items()):
        print(f"{count:8,}  {fault}")
    print(f"{len(outcome.wrong_learners):8,}  learners whose export differs", *outcome.wrong_learners[:10])
    print(f"{outcome.largest_error:8.1e}  largest difference from evaluate")
    print(f"{outcome.largest_change:8.1e}  largest difference between copies of a request")
    if not outcome.passed:
        sys.exit("the fault run failed")


if __name__ == "__main__":
    try:
        main()
    except EdFormerError as error:
        sys.exit(f"the fault run failed: {error}")
