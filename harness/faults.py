"""A deployment to harm, the harm, and a client that repeats itself."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from edformer.api.replies import PredictReply
from edformer.client.http import Client
from harness.proxy import Proxy
from harness.redis import HOST, Cluster, Deployment, Options, Redis, Sentinel, wait_until
from harness.service import START_SECONDS, Service

STORES = "redis", "sqlite", "cluster", "sentinel"
WORKERS = 2


@dataclass(frozen=True)
class Target:
    store_url: str
    redis: Deployment | None
    services: list[Service]
    front: Proxy  # between the clients and the services
    back: list[Proxy]  # between the services and each Redis node


@contextmanager
def deploy(model: Path, store: str, servers: int, scratch: Path, seed: int) -> Iterator[Target]:
    """Two workers, in one server or in two."""
    with ExitStack() as stack:
        redis, back, url = None, list[Proxy](), f"sqlite:///{scratch}/faults.db"
        if store != "sqlite":
            kind = {"redis": Redis, "cluster": Cluster, "sentinel": Sentinel}[store]
            redis = stack.enter_context(kind(Options(persistent=True)))
            url = redis.url
            for node in redis.nodes if store != "sentinel" else ():  # sentinels give out the real address
                back.append(proxy := stack.enter_context(Proxy([node.port], seed + 1 + len(back))))
                url = url.replace(f"{HOST}:{node.port}", f"{HOST}:{proxy.port}")
                if store == "cluster":
                    node.call("CONFIG", "SET", "cluster-announce-port", proxy.port)
                    node.call("CONFIG", "REWRITE")
        services = []
        for _ in range(servers):  # they load side by side
            services.append(Service(model, url, "--workers", str(WORKERS // servers), "--cache-mb", "64"))
            stack.push(services[-1])
        for service in services:
            service.wait_until_ready()
        front = stack.enter_context(Proxy([service.port for service in services], seed))
        yield Target(url, redis, services, front, back)


class Schedule:
    """Kills processes at seeded points of a replay. The client that passes a point does it, while the
    requests of the others are in flight."""

    def __init__(self, target: Target, rows: int, worker_kills: int, store_kills: int, seed: int) -> None:
        self._target, self._random, self._lock = target, random.Random(seed), threading.Lock()
        self.done = Counter[str]()
        self._rows = 0
        self._due: list[tuple[float, Callable[[], None]]] = []
        for number in range(worker_kills):
            # One worker carries on alone for a while, but most rows are to meet two.
            at = (number + self._random.uniform(0.1, 0.6)) / worker_kills
            self._due += [(at, self._kill_worker), (at + 0.2 / worker_kills, self._await_workers)]
        for number in range(store_kills if target.redis else 0):
            self._due.append(((number + self._random.uniform(0.1, 0.8)) / store_kills, self._kill_redis))
        self._due = sorted(((at * rows, fault) for at, fault in self._due), key=lambda due: due[0])

    def advance(self, rows: int) -> None:
        with self._lock:
            self._rows += rows
            if self._due and self._due[0][0] <= self._rows:
                self._due.pop(0)[1]()

    def _kill_worker(self) -> None:
        workers = [worker for service in self._target.services for worker in service.serving()]
        self._random.choice(workers).kill()

    def _await_workers(self) -> None:
        def all_serve() -> bool:
            time.sleep(0.5)
            return sum(len(service.serving()) for service in self._target.services) == WORKERS

        wait_until(all_serve, "a killed worker to be replaced", START_SECONDS)

    def _kill_redis(self) -> None:
        redis = self._target.redis
        assert redis is not None
        if isinstance(redis, Sentinel):
            (old := redis.primary).kill()
            wait_until(lambda: redis.primary is not old, "a failover", 120)
            old.restart()
            wait_until(lambda: old.info()["role"] == "slave", "the old primary to be demoted", 120)
            redis.wait_until_replicated()
            self.done["failovers"] += 1
        else:
            self._random.choice(redis.nodes).kill()
            time.sleep(self._random.uniform(0, 1))
            redis.restart()
        self.done["Redis killed"] += 1


class RepeatingClient(Client):
    """Sends some groups twice at once, and some again later. Every copy must get the same predictions."""

    def __init__(self, url: str, rate: float, seed: int) -> None:
        super().__init__(url, retry_seconds=START_SECONDS)
        self._rate, self._random = rate, random.Random(seed)
        self._sent: list[tuple[Callable[[], PredictReply], PredictReply]] = []
        self.repeated = Counter[str]()
        self.largest_change = 0.0

    def predict(self, rows: Any, **group: Any) -> PredictReply:
        send = partial(super().predict, rows, **group)
        if self._random.random() < self._rate:
            with ThreadPoolExecutor(1) as pool:
                twin, reply = pool.submit(send), send()
            self._compare(reply, twin.result(), "twice at once")
        else:
            reply = send()
        self._sent.append((send, reply))
        if self._random.random() < self._rate:
            send_again, first = self._random.choice(self._sent)
            self._compare(first, send_again(), "again later")
        return reply

    def _compare(self, first: PredictReply, second: PredictReply, how: str) -> None:
        self.repeated[how] += 1
        for one, other in zip(first["predictions"], second["predictions"], strict=True):
            change = abs(one["answered_correctly"] - other["answered_correctly"])
            self.largest_change = max(self.largest_change, change)


def fault_counts(target: Target, schedule: Schedule, clients: Sequence[RepeatingClient]) -> Counter[str]:
    """What happened, as opposed to what was planned."""
    counts = Counter({"workers killed": sum(len(service.log("worker died")) for service in target.services)})
    counts.update(schedule.done)
    statuses = [line["status"] for service in target.services for line in service.log("request")]
    counts["replies of 503"] = statuses.count(503)
    for link, proxies in ("client", [target.front]), ("store", target.back):
        for proxy in proxies:
            counts.update({f"{link} connections dropped {when}": n for when, n in proxy.dropped.items()})
    for client in clients:
        counts.update({f"requests sent {how}": n for how, n in client.repeated.items()})
    return counts
