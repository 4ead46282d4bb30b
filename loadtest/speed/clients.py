"""The requests of the benchmark, and clients that send them."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, cycle, islice, repeat
from typing import Any

import aiohttp
import numpy as np
import orjson
import uvloop

from edformer.model.ids import Id
from edformer.model.times import now_ms
from loadtest.arrivals import at_rate
from loadtest.scripts import Request, Script
from loadtest.speed.stage import QUESTIONS

Bodies = Iterator[dict[str, Any] | None]  # None stands for a GET
GROUP = 30
_numbers = count(10**9)


def rows(
    learners: Sequence[int], size: int, questions: Sequence[Id] = range(QUESTIONS)
) -> Iterator[dict[str, Any]]:
    """The learners take turns, each with one new question."""
    turns, choice = cycle(learners), random.Random(learners[0])
    while True:
        yield {
            "rows": [
                {
                    "row_id": (number := next(_numbers)),
                    "user_id": learner,
                    "content_id": choice.choice(questions),
                    "content_type_id": 0,
                    "timestamp": now_ms(),
                    "task_container_id": number,
                    "prior_question_elapsed_time": 19_000.0,
                    "prior_question_had_explanation": True,
                }
                for learner in islice(turns, size)
            ]
        }


def groups(learners: Sequence[int], size: int, questions: Sequence[Id] = range(QUESTIONS)) -> Bodies:
    """The same, as a stream in which each group brings the outcomes of the one before."""
    stream, choice = f"stream-{next(_numbers)}", random.Random(learners[0])
    for number, body in enumerate(rows(learners, size, questions)):
        yield body | {
            "stream": stream,
            "group_num": number,
            "prior_group_answers_correct": choice.choices((0, 1), k=size if number else 0),
            "prior_group_responses": choice.choices(range(4), k=size if number else 0),
        }


@dataclass
class Result:
    seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)  # of the 200s
    statuses: Counter[int | str] = field(default_factory=Counter)

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def ms(self, percentile: float = 50) -> float:
        return float(np.percentile(self.latencies, percentile)) * 1e3


def closed_loop(
    url: str, clients: Sequence[Bodies], seconds: float = 3600, patient: bool = False, keep: bool = True
) -> Result:
    """Each client sends its next request when it has a reply, until it runs out of requests or of time.

    After a 429 a patient one waits for a second, as the reply asks. For any other, that is a failure. Without
    `keep`, each request has a connection of its own.
    """

    async def client(session: aiohttp.ClientSession, bodies: Bodies) -> None:
        while time.perf_counter() - began < seconds and (body := next(bodies, False)) is not False:
            if await _send(session, url, body, result) == 429 and patient:
                await asyncio.sleep(1)

    async def main() -> None:
        async with _session(keep) as session:
            await asyncio.gather(*(client(session, bodies) for bodies in clients))

    result, began = Result(), time.perf_counter()
    uvloop.run(main())
    result.seconds = time.perf_counter() - began
    if not result.latencies or set(result.statuses) - ({200, 429} if patient else {200}):
        raise RuntimeError(f"requests failed: {result.statuses}")
    return result


def ranking(url: str, seconds: float) -> Result:
    asks = ({"user_id": number % 100, "candidates": list(range(1000))} for number in count())
    return closed_loop(f"{url}/rank", [asks], seconds)


def whole_catalogue(url: str, clients: int, seconds: float) -> Result:
    return closed_loop(f"{url}/rank", [repeat({"user_id": 1 + n}) for n in range(clients)], seconds, True)


def open_loop(url: str, bodies: Bodies, rate: float, seconds: float) -> Result:
    """Requests to `/predict` leave at this rate, whatever becomes of earlier ones."""

    def requests() -> Script:
        for body in bodies:
            yield Request("/predict", orjson.dumps(body).decode(), 0)

    began = time.perf_counter()
    samples = at_rate(url, requests, rate, seconds)
    latencies = [sample.ms / 1e3 for sample in samples if sample.status == 200]
    return Result(time.perf_counter() - began, latencies, Counter(sample.status for sample in samples))


def _session(keep: bool) -> aiohttp.ClientSession:
    headers = {"content-type": "application/json"}
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=not keep), headers=headers
    )


async def _send(session: aiohttp.ClientSession, url: str, body: Any, result: Result) -> int | None:
    since = time.perf_counter()
    try:
        async with session.post(url, data=orjson.dumps(body)) if body else session.get(url) as reply:
            await reply.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        result.statuses[type(error).__name__] += 1
        return None
    result.statuses[reply.status] += 1
    if reply.status == 200:
        result.latencies.append(time.perf_counter() - since)
    return reply.status
