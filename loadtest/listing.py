"""What a page of learners costs in a large store beside a small one, and what Redis's index costs."""

import argparse
import time
from contextlib import ExitStack, closing
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from edformer.model.events import Log, blank_events
from edformer.state.directory import list_learners
from edformer.state.importing import import_log
from edformer.state.learner import PREFIX
from edformer.state.stores.store import ABSENT, Store, Write, new_version
from edformer.state.stores.urls import open_store
from loadtest.speed.rounds import in_turns
from tests.harness.redis import Cluster, Deployment, Redis

PAGE = 50
EVENTS = 20  # of each learner
INDEX = "edformer:{ids}"


def fill(store: Store, learners: int) -> None:
    """Imports one learner, and copies their record for the others."""
    events = blank_events(EVENTS)
    events["row"] = events["time"] = np.arange(EVENTS)
    list(import_log(store, Log(["0"], np.array([0, EVENTS]), events, {}), None))
    [(_, fields)] = store.read_whole([PREFIX + "0"])
    for start in range(1, learners, 1000):
        numbers = range(start, min(start + 1000, learners))
        store.write([Write(f"{PREFIX}{number}", ABSENT, new_version(), fields) for number in numbers])


def delete_index(deployment: Deployment) -> int:
    """Gives the bytes that it took."""
    [node] = [node for node in deployment.nodes if node.call("KEYS", INDEX)]
    size = int(node.call("MEMORY USAGE", INDEX, "SAMPLES", 0))
    node.call("DEL", INDEX)
    return size


def rate(store: Store, seconds: float) -> float:
    """Pages a second: the first two under each leading digit."""
    began, pages = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        prefix = str(1 + pages // 2 % 9)
        first, cursor = list_learners(store, prefix, PAGE, None)
        second, _ = list_learners(store, prefix, PAGE, cursor)
        assert len(first) == len(second) == PAGE
        pages += 2
    return pages / (time.perf_counter() - began)


def measure(kind: str, sizes: tuple[int, int]) -> None:
    with ExitStack() as stack:
        sides = {}
        for size in sizes:
            deployment = None
            if kind == "SQLite":
                url = f"sqlite:///{stack.enter_context(TemporaryDirectory())}/store.db"
            else:
                deployment = stack.enter_context(Redis() if kind == "Redis" else Cluster())
                url = deployment.url
            store = stack.enter_context(closing(open_store(url, timeout=60)))
            fill(store, size)
            if deployment:
                each = delete_index(deployment) / size
                began = time.perf_counter()
                store.rebuild_index()
                seconds = time.perf_counter() - began
                print(
                    f"{kind}: the index of {size:,} has {each:.0f} bytes each, and is made in {seconds:.2f} s"
                )
            sides[str(size)] = partial(rate, store)
        small, large = in_turns(sides, 3).values()
    ratios = small / large
    print(
        f"{kind}: a page of {PAGE} takes {1000 / small.mean():.2f} ms among {sizes[0]:,} learners, and "
        f"{small.mean() / large.mean():.2f} times that among {sizes[1]:,} "
        f"({ratios.min():.2f} to {ratios.max():.2f} in single rounds)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, default=100_000, help="in the large store")
    arguments = parser.parse_args()
    for kind in "SQLite", "Redis", "Redis Cluster":
        measure(kind, (1000, arguments.learners))


if __name__ == "__main__":
    main()
