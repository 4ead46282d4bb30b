"""Latency under a steady load, with an edit of the catalogue each second and with none."""

import argparse
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np

from edformer import Client
from loadtest.speed.clients import open_loop, rows
from loadtest.speed.report import report
from loadtest.speed.rounds import LEARNERS, ROUNDS, Clients
from loadtest.speed.stage import QUESTIONS, edformer, histories, model_for, staggered


@contextmanager
def each_second(edit: Callable[[], object]) -> Iterator[None]:
    def repeat() -> None:
        edit()
        while not done.wait(1):
            edit()

    done = threading.Event()
    (thread := threading.Thread(target=repeat)).start()
    yield
    done.set()
    thread.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=200, help="requests of one row a second")
    parser.add_argument("--seconds", type=float, default=40, help="of load for each kind of edit")
    flags = parser.parse_args()
    lengths, dice, numbers = staggered(LEARNERS), random.Random(0), count()
    with edformer(model_for("t-1"), lengths) as service, Client(service.url) as client:
        met = np.unique(histories(lengths).events["content"])
        everyones = int(met[met < QUESTIONS][0])
        client.events({"user_id": one, "content_id": everyones, "score": 1} for one in range(LEARNERS))
        Clients(service.url, rows, range(LEARNERS), 4, 1).meet_everyone()
        edits: dict[str, Callable[[], object]] = {
            "none": lambda: None,
            "a new question": lambda: client.put_question(f"new-{next(numbers)}", tags=[1]),
            "any question's tags": lambda: client.patch_question(
                dice.randrange(QUESTIONS), tags=dice.sample(range(20), 2)
            ),
            "the tags of one that all have met": lambda: client.patch_question(
                everyones, tags=dice.sample(range(20), 2)
            ),
        }
        bodies, latencies = rows(range(LEARNERS), 1), {name: list[float]() for name in edits}
        for _ in range(ROUNDS):
            for name, edit in edits.items():
                with each_second(edit):
                    result = open_loop(service.url, bodies, flags.rate, flags.seconds / ROUNDS)
                if set(result.statuses) != {200}:
                    raise RuntimeError(f"requests failed: {result.statuses}")
                latencies[name] += result.latencies
            Clients(service.url, rows, range(LEARNERS), 4, 1).meet_everyone()
    usual = np.percentile(latencies["none"], 99)
    for name, own in latencies.items():
        median, tail = np.percentile(own, [50, 99])
        report(
            f"{name}: p50 {1e3 * median:.1f} ms, p99 {1e3 * tail:.1f} ms", tail / usual, "times the usual p99"
        )


if __name__ == "__main__":
    main()
