"""Waits until a primary's replicas have what a connection wrote.

From Redis 7.2, `WAIT` covers only the commands of that connection which changed something. So a script whose
reply vouches for a record changes something even where there is nothing to do.
"""

import time
from collections.abc import Mapping
from typing import Any

from redis import Connection, ConnectionPool
from redis.exceptions import RedisError, ResponseError

_SHARE_OF_TIMEOUT = 0.8  # so the server's count arrives before the socket gives up
_ASK_AGAIN = 60  # seconds for which a server that could not do WAITAOF gets WAIT
_NO_AOF = "unknown command", "appendonly is disabled"


class ReplicaWait:
    def __init__(self, replicas: int, aof: bool, timeout: float) -> None:
        """With `aof`, a primary that keeps an append-only file and can wait for syncs does so."""
        self._replicas, self._aof = replicas, aof
        self._milliseconds = max(1, int(1000 * _SHARE_OF_TIMEOUT * timeout))  # 0 would be for ever
        self._without_aof: dict[ConnectionPool, float] = {}  # until when

    def __call__(self, writers: Mapping[ConnectionPool, Connection]) -> None:
        """The servers wait side by side. Raises if one has too few replicas in time."""
        for pool, connection in writers.items():
            self._ask(pool, connection)
        for pool, connection in writers.items():
            self._check(self._answer(pool, connection))

    def _ask(self, pool: ConnectionPool, connection: Connection) -> None:
        aof = self._aof and time.monotonic() >= self._without_aof.get(pool, 0)
        command = ("WAITAOF", 1) if aof else ("WAIT",)
        connection.send_command(*command, self._replicas, self._milliseconds, check_health=False)

    def _answer(self, pool: ConnectionPool, connection: Connection) -> Any:
        try:
            return connection.read_response()
        except ResponseError as error:
            if not any(cause in str(error) for cause in _NO_AOF):
                raise
        self._without_aof[pool] = time.monotonic() + _ASK_AGAIN
        self._ask(pool, connection)
        return connection.read_response()

    def _check(self, answer: int | list[int]) -> None:
        wanted = f"of the {self._replicas} replicas that wait_replicas asks for"
        in_time = f"within {self._milliseconds / 1000:g} s"
        match answer:
            case int(replicas) if replicas < self._replicas:
                raise RedisError(f"only {replicas} {wanted} had a write {in_time}")
            case [0, _]:
                raise RedisError(f"the primary did not sync a write to its append-only file {in_time}")
            case [_, int(replicas)] if replicas < self._replicas:
                raise RedisError(
                    f"only {replicas} {wanted} synced a write to an append-only file {in_time}; "
                    "replicas that keep none need wait_aof=false"
                )
