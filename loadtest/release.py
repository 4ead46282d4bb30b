"""The CPU time that the service and Redis take for each kind of work, beside an earlier commit's.

Both sides serve one model, which the earlier commit trains with its transformer counting in full. They take
turns in short rounds, so that a machine whose speed drifts treats them alike.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from itertools import count, cycle, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import orjson
import psutil

from edformer.model.events import Log
from edformer.model.folder.contents import read_folder
from edformer.model.ids import as_id
from edformer.model.times import now_ms
from edformer.service.settings import DEFAULTS
from edformer.training.datasets.source import open_log
from edformer.training.datasets.writer import write_log
from loadtest.speed.clients import GROUP, Bodies, closed_loop, groups, rows
from loadtest.speed.report import report
from loadtest.speed.rounds import LEARNERS, ROUNDS, STREAMS
from loadtest.speed.stage import TOOLS, histories, staggered
from tests.harness.paths import ROOT
from tests.harness.redis import HOST, Redis
from tests.harness.service import Service

LOGS = {
    "ednet": ["ednet/train.csv.gz", "--questions", "ednet/questions.csv"],
    "cloze": ["cloze/train.csv.gz"],
}
SHORT, LONG = 200, 20_000

Work = Callable[[float], int]
"""Sends requests for about so many seconds, and returns how many units of work they were."""


class Side(NamedTuple):
    service: Service
    redis: Redis
    env: Mapping[str, str]

    def cpu_seconds(self) -> float:
        supervisor = psutil.Process(self.service.process.pid)
        spent = sum(_cpu_seconds(one) for one in [supervisor, *supervisor.children(recursive=True)])
        return spent + sum(float(self.redis.info()[name]) for name in ("used_cpu_user", "used_cpu_sys"))


def _cpu_seconds(process: psutil.Process) -> float:
    """From Linux's scheduler, since the usual counters tick only a hundred times a second."""
    threads = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


class Bench:
    def __init__(self, commit: str, data: Path, seconds: float) -> None:
        self._folder, self._data, self._seconds = TOOLS / "benchmark" / commit, data.resolve(), seconds
        if not (self._folder / "src").exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            source = subprocess.run(
                ["git", "archive", commit, "src"], cwd=ROOT, check=True, capture_output=True
            )
            subprocess.run(["tar", "-x"], input=source.stdout, cwd=self._folder, check=True)
        self.earlier = {"PYTHONPATH": str(self._folder / "src")}

    def model(self, name: str) -> Path:
        if not (path := self._folder / name).exists():
            self.run(self.earlier, "train", *LOGS[name], "--trust", 1, "--max-steps", 200, "--out", path)
        return path

    def questions(self, name: str) -> list[int | str]:
        return list(map(as_id, read_folder(self.model(name)).vocabulary.questions))

    def run(self, env: Mapping[str, str], *arguments: object) -> None:
        command = [sys.executable, "-m", "edformer", *map(str, arguments)]
        subprocess.run(command, env=os.environ | dict(env), cwd=self._data, check=True, capture_output=True)

    def histories(self, name: str, lengths: Sequence[int]) -> Log:
        return histories(lengths, open_log(self._data / LOGS[name][0]).block(0))

    @contextmanager
    def sides(self, name: str, lengths: Sequence[int], *flags: str) -> Iterator[list[Side]]:
        """The earlier commit and this checkout, each with its own Redis that holds the same histories."""
        with ExitStack() as stack:
            log, sides = Path(stack.enter_context(TemporaryDirectory()), "log.parquet"), []
            write_log(log, [self.histories(name, lengths)])
            learning = {"EDFORMER_REMEASURE_SECONDS": str(DEFAULTS.remeasure_seconds)}  # 0.1.0 ignores it
            for env in self.earlier | learning, learning:
                redis = stack.enter_context(Redis())
                self.run(env, "import", log, "--store", redis.url, "--model", self.model(name))
                service = stack.enter_context(Service(self.model(name), redis.url, *flags, env=env))
                sides.append(Side(service, redis, env))
            yield sides

    def compare(self, what: str, pairs: Sequence[tuple[Side, Work]], ratio: str = "times less") -> None:
        """Reports the first's CPU time for a unit of work, the second's, and the first over the second."""

        def cost(side: Side, work: Work) -> float:
            before = side.cpu_seconds()
            units = work(self._seconds / ROUNDS)
            return 1e6 * (side.cpu_seconds() - before) / units

        costs = np.array([[cost(*pair) for pair in pairs] for _ in range(2 + ROUNDS)])[2:]
        (first, second), ratios = costs.mean(0), costs[:, 0] / costs[:, 1]
        margin = 2 * ratios.std() / len(ratios) ** 0.5
        report(f"{what}: {first:,.0f} µs and {second:,.0f} µs", first / second, f"±{margin:.2f} {ratio}")


def sending(
    side: Side, route: str, clients: Sequence[Bodies], size: int = 1, first: int = 0, keep: bool = True
) -> tuple[Side, Work]:
    """Each client has sent its `first` requests already, so that its learners are resident."""
    url = side.service.url + route
    if first:
        closed_loop(url, [islice(bodies, first) for bodies in clients], keep=keep)
    return side, lambda seconds: size * len(closed_loop(url, clients, seconds, keep=keep).latencies)


def taking_turns(side: Side, learners: Sequence[int]) -> tuple[Side, Work]:
    """A turn asks `/next`, and gives `/events` the answer to that question."""
    turns, dice, connection = cycle(learners), random.Random(0), HTTPConnection(HOST, side.service.port)

    def post(route: str, body: dict[str, Any]) -> Any:
        connection.request("POST", route, orjson.dumps(body))
        if (reply := connection.getresponse()).status != 200:
            raise RuntimeError(reply.read())
        return orjson.loads(reply.read())

    def work(seconds: float, least: int = 1) -> int:
        began = time.perf_counter()
        for done in count():
            if done >= least and time.perf_counter() - began > seconds:
                break
            moment = {"user_id": next(turns), "timestamp": now_ms()}
            [question] = post("/next", moment)["questions"]
            answer = {
                "answered_correctly": int(dice.random() < question["answered_correctly"]),
                "elapsed_time": 9000,
            }
            post("/events", {"events": [moment | answer | {"content_id": question["content_id"]}]})
        return done

    work(0, len(learners))
    return side, work


def predictions(bench: Bench, what: str, lengths: Sequence[int], *flags: str) -> None:
    asked, half = bench.questions("ednet"), len(lengths) // 2

    def in_groups(side: Side) -> tuple[Side, Work]:
        streams = [groups(range(stream, half, STREAMS), GROUP, asked) for stream in range(STREAMS)]
        return sending(side, "/predict", streams, GROUP, half // GROUP // STREAMS)

    def alone(side: Side) -> tuple[Side, Work]:
        return sending(side, "/predict", [rows(range(half, len(lengths)), 1, asked)], 1, half)

    with bench.sides("ednet", lengths, *flags) as sides:
        bench.compare(f"{what}a prediction in groups of 30", list(map(in_groups, sides)))
        bench.compare(f"{what}a request of one row", list(map(alone, sides)))


def moving(bench: Bench) -> None:
    """Each request opens a connection, so it may reach either worker."""
    with bench.sides("ednet", staggered(2 * LEARNERS), "--workers", "2") as sides:
        asked = bench.questions("ednet")
        for what, kind, size, first in ("in groups of 30", groups, GROUP, 0), ("alone", rows, 1, LEARNERS):
            pairs = []
            for side in sides:
                side.service.wait_until_serving(read_folder(bench.model("ednet")).version, 2)
                clients = [
                    kind(range(first + n, first + LEARNERS, STREAMS), size, asked) for n in range(STREAMS)
                ]
                pairs.append(
                    sending(side, "/predict", clients, size, 3 * LEARNERS // size // STREAMS, keep=False)
                )
            bench.compare(f"two workers, a prediction {what}", pairs)


def not_resident(bench: Bench) -> None:
    """The budget holds too few learners for any to stay until their next turn."""
    for length in 129, 2000:
        lengths = [length - 129 + one for one in staggered(240 * 2)]
        predictions(bench, f"not resident, from {length:,} events, ", lengths, "--cache-mb", "12")


def tutoring(bench: Bench) -> None:
    with bench.sides("cloze", staggered(120)) as sides:
        bench.compare("a turn of /next and /events", [taking_turns(side, range(60)) for side in sides])
        asked = {"user_ids": list(range(60, 90))}
        bench.compare(
            "a learner of a class", [sending(side, "/skills", [repeat(asked)], 30, 1) for side in sides]
        )


def length(bench: Bench) -> None:
    """Each side's cost at 20,000 events over its cost at 200."""
    learners = {LONG: range(10), SHORT: range(10, 210)}
    lengths = [size + number % 64 for size, own in learners.items() for number in own]
    with bench.sides("cloze", lengths) as sides, TemporaryDirectory() as scratch:
        for name, side in zip(("earlier", "now"), sides, strict=True):
            work = {
                "a turn": lambda own, side=side: taking_turns(side, own),
                "/next": lambda own, side=side: sending(
                    side, "/next", [({"user_id": n} for n in cycle(own))], 1, len(own)
                ),
                "/skills": lambda own, side=side: sending(
                    side, "/skills", [({"user_ids": [n]} for n in cycle(own))], 1, len(own)
                ),
            }
            for what, pair in work.items():
                bench.compare(
                    f"{name}, {what} at {LONG:,} and {SHORT} events",
                    list(map(pair, learners.values())),
                    "times",
                )
            question = bench.questions("cloze")[0]
            spent = [
                [_import_one(bench, side, Path(scratch), own[0], question) for own in learners.values()]
                for _ in range(5)
            ]
            long, short = np.median(spent, 0)
            report(
                f"{name}, the command that imports one row: {long:.2f} s and {short:.2f} s",
                long / short,
                "times",
            )


def _import_one(bench: Bench, side: Side, scratch: Path, learner: int, question: int | str) -> float:
    (log := scratch / "row.csv").write_text(
        f"user_id,content_id,timestamp,answered_correctly\n{learner},{question},{now_ms()},1\n"
    )
    before = sum(os.times()[2:4]) + side.cpu_seconds()
    bench.run(side.env, "import", log, "--store", side.redis.url)
    return sum(os.times()[2:4]) + side.cpu_seconds() - before


PARTS: dict[str, Callable[[Bench], None]] = {
    "resident": lambda bench: predictions(bench, "", staggered(2 * LEARNERS)),
    "tutoring": tutoring,
    "length": length,
    "moving": moving,
    "not-resident": not_resident,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="7f6814e", help="by default, that of 0.1.0")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public logs")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument(
        "--seconds", type=float, default=6, help="how long each side works in each comparison"
    )
    arguments = parser.parse_args()
    for part in arguments.only:
        PARTS[part](Bench(arguments.commit, arguments.data, arguments.seconds))
