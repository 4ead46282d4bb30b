"""Requests at a fixed rate, however slowly they are answered. Clients that wait would hide a queue."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress

import aiohttp

from loadtest.scripts import HEADERS, Request, Sample, Script


def at_rate(url: str, new_script: Callable[[], Script], rate: float, seconds: float) -> list[Sample]:
    """`rate` requests a second, at random moments. Latency counts from when a request was due."""
    moments = random.Random(0)
    schedule = sorted(moments.uniform(0, seconds) for _ in range(max(1, round(rate * seconds))))
    idle: list[tuple[Script, Request]] = []  # when there is none, another client joins

    async def send(session: aiohttp.ClientSession, due: float) -> Sample:
        if not idle:
            script = new_script()
            idle.append((script, next(script)))
        (script, request), status, content = idle.pop(), 0, b""
        with suppress(aiohttp.ClientError, TimeoutError):
            async with session.post(request.route, data=request.body) as reply:
                content = await reply.read()
                status = reply.status
        sample = Sample(status, (time.perf_counter() - due) * 1e3, request.predictions, time.time())
        idle.append((script, script.send(content) if status == 200 else request))
        return sample

    async def send_all() -> list[Sample]:
        unlimited, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(60)
        async with aiohttp.ClientSession(
            url, connector=unlimited, headers=HEADERS, timeout=timeout
        ) as session:
            began, sending = time.perf_counter(), []
            for moment in schedule:
                await asyncio.sleep(began + moment - time.perf_counter())
                sending.append(asyncio.create_task(send(session, began + moment)))
            return await asyncio.gather(*sending)

    return asyncio.run(send_all())
