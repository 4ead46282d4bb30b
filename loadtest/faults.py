"""Replays a log while processes are killed or paused, primaries fail over and models are swapped.

It fails unless the store then holds exactly the log, and every prediction was `evaluate`'s. Dropped
connections, repeated requests and late events come on top, and do not count as faults.
"""

import argparse
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edformer.client.replay import replay, rows_of
from edformer.errors import EdFormerError
from edformer.model.blocks import learner_range
from edformer.model.events import Events, Log
from edformer.model.folder.contents import read_folder
from edformer.state.exporting import export_logs
from edformer.state.stores.urls import open_store
from edformer.training.datasets.simulator import simulate
from edformer.training.datasets.source import open_log
from edformer.training.evaluation.evaluate import Evaluator
from tests.harness.checking import CheckingClient, Expected
from tests.harness.paths import FIXTURES
from tests.harness.redis import HOST
from tests.harness.schedule import FULL_RUN, Schedule
from tests.harness.target import STORES, Target, deploy

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Plan:
    store: str = "redis"
    faults: int = FULL_RUN
    seed: int = 0
    durable: bool = True
    servers: int = 1
    clients: int = 8
    group_size: int = 10
    rate: float = 0.03  # of dropping a client's connection at each send, and of each kind of repeat


@dataclass(frozen=True)
class Outcome:
    faults: Counter[str]
    besides: Counter[str]
    versions: set[str]  # of the models that answered
    wrong_learners: list[str]  # whose stored history is not the log's
    largest_error: float  # of a prediction, against `evaluate`

    @property
    def passed(self) -> bool:
        return not self.wrong_learners and self.largest_error <= TOLERANCE


def run(models: Sequence[Path], log: Log, plan: Plan, scratch: Path) -> Outcome:
    """The two models take turns."""
    # Each client has its own learners, with about as many rows as the others.
    bounds = np.unique(np.searchsorted(log.offsets, np.linspace(0, len(log.events), plan.clients + 1)))
    shares = [learner_range(log, start, stop) for start, stop in pairwise(bounds)]
    expected, played = evaluate(models, log), list[Log]()
    with deploy(models, plan.store, plan.durable, plan.servers, scratch, plan.seed) as target:
        schedule = Schedule(target, plan.store, plan.faults, plan.seed)
        url = f"http://{HOST}:{target.front.port}"
        clients = [CheckingClient(url, expected, plan.rate, plan.seed + at) for at in range(len(shares))]

        def play(client: CheckingClient, share: Log) -> None:
            """Again and again, with new names for its learners, until the faults are over."""
            with client:
                for turn in count():
                    played.append(own := replace(share, learners=[f"{turn}/{one}" for one in share.learners]))
                    offline = len(own.learners) // 4
                    client.send_late(learner_range(own, 0, offline))
                    replay(client, learner_range(own, offline, len(own.learners)), plan.group_size)
                    if schedule.over.is_set():
                        return

        def answered() -> int:
            return sum(len(client.errors) for client in clients)

        def or_stop(task: Callable[[], None]) -> None:
            try:
                task()
            except BaseException:
                schedule.over.set()
                raise

        drop_connections(target, plan.rate)
        harms = schedule.tasks(answered)
        with ThreadPoolExecutor(len(clients) + len(harms)) as pool:
            playing = pool.map(or_stop, [partial(play, *pair) for pair in zip(clients, shares, strict=True)])
            try:
                list(pool.map(or_stop, harms))
            finally:
                schedule.over.set()
                drop_connections(target, 0)
            besides = Counter({"groups answered before the last fault ended": answered()})
            list(playing)
        with closing(open_store(target.store_url)) as store:
            wrong = differing_learners(played, export_logs(store))
    besides.update(side_counts(target, clients))
    besides["learners"] = sum(len(one.learners) for one in played)
    besides["events"] = sum(len(one.events) for one in played)
    versions = {version for client in clients for version in client.versions}
    error = np.max([error for client in clients for error in client.errors])
    return Outcome(schedule.done, besides, versions, wrong, float(error))


def drop_connections(target: Target, rate: float) -> None:
    target.front.rate = rate
    for proxy in target.back:
        proxy.rate = rate / 4 / len(target.back)  # a request makes several round trips to each node


def side_counts(target: Target, clients: Sequence[CheckingClient]) -> Counter[str]:
    counts = Counter[str]()
    for link, proxies in ("client", [target.front]), ("store", target.back):
        for proxy in proxies:
            counts.update({f"{link} connections dropped {when}": n for when, n in proxy.dropped.items()})
    for client in clients:
        counts["events sent late"] += client.late
        counts.update({f"requests sent {how}": n for how, n in client.repeated.items()})
        counts.update({f"replies of {status}": n for status, n in client.statuses.items()})
    return counts


def differing_learners(played: Iterable[Log], exported: Iterable[Log]) -> list[str]:
    """Those who are missing or extra, or differ in any field of any event, or in their order."""

    def histories(logs: Iterable[Log]) -> dict[str, Events]:
        return {learner: one.history(n) for one in logs for n, learner in enumerate(one.learners)}

    def same(one: Events, other: Events) -> bool:
        return all(np.array_equal(one[name], other[name], equal_nan=True) for name in one.dtype.names or ())

    sent, stored = histories(played), histories(exported)
    both = sent.keys() & stored.keys()
    return sorted((sent.keys() ^ stored.keys()) | {one for one in both if not same(sent[one], stored[one])})


def evaluate(models: Sequence[Path], log: Log) -> Expected:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    predictions = {one.version: Evaluator(one).predict(log)[1][:, 0] for one in map(read_folder, models)}
    owners = np.repeat(np.arange(len(log.learners)), np.diff(log.offsets)).tolist()
    rows = rows_of(log, [(owner, at) for at, owner in enumerate(owners)])
    places = {(log.learners[owners[at]], row["row_id"]): at for at, row in enumerate(rows)}
    return lambda version, row: predictions[version][places[row["user_id"].partition("/")[2], row["row_id"]]]


def fixture_model(format_version: int, scratch: Path) -> Path:
    folder = scratch / f"model-v{format_version}"
    shutil.unpack_archive(FIXTURES / f"{folder.name}.zip", folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=STORES, default=Plan.store)
    parser.add_argument("--model", type=Path, help="it takes turns with a small one")
    parser.add_argument("--log", type=Path, help="without it, one is simulated")
    parser.add_argument("--rows", type=int, default=16_000, help="a given log is cut after a whole learner")
    parser.add_argument("--servers", type=int, choices=[1, 2], default=1, help="that share the two workers")
    parser.add_argument("--not-durable", dest="durable", action="store_false", help="shows what Redis loses")
    for name in "faults", "seed", "clients":
        parser.add_argument(f"--{name}", type=int, default=getattr(Plan, name))
    flags = vars(parser.parse_args())
    model, path, rows = flags.pop("model"), flags.pop("log"), flags.pop("rows")
    plan, began = Plan(**flags), time.monotonic()

    with TemporaryDirectory() as name:
        scratch = Path(name)
        models = model or fixture_model(6, scratch), fixture_model(4, scratch)
        if path:
            log = open_log(path, known=read_folder(models[0]).catalogue).block(0)
            log = learner_range(log, 0, min(len(log.learners), int(np.searchsorted(log.offsets, rows))))
        else:
            log = simulate(max(1, rows // 100), rows, plan.seed).block(0)
        outcome = run(models, log, plan, scratch)

    print(f"{plan}: {time.monotonic() - began:.0f} s")
    for title, counts in (f"{outcome.faults.total()} faults", outcome.faults), ("Besides", outcome.besides):
        print(title, *(f"{number:8,}  {what}" for what, number in sorted(counts.items())), sep="\n")
    print("Result")
    print(f"{len(outcome.versions):8,}  models answered")
    print(f"{len(outcome.wrong_learners):8,}  learners whose export differs", *outcome.wrong_learners[:10])
    print(f"{outcome.largest_error:8.1e}  largest difference from evaluate")
    if not outcome.passed:
        sys.exit("the fault run failed")


if __name__ == "__main__":
    try:
        main()
    except EdFormerError as error:
        sys.exit(f"the fault run failed: {error}")
