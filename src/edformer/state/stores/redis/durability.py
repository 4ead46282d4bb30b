"""Makes sure that an acknowledged write to Redis lasts: checks servers' settings, and awaits replicas."""

import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from redis import Connection, ConnectionPool
from redis.exceptions import RedisError

from edformer.state.stores.redis.info import IN_A_CLUSTER, Info
from edformer.state.stores.redis.replicas import ReplicaWait

ASK_AGAIN = 1  # seconds after which a server's settings are checked again


class Unfit(RedisError):
    """A server's settings must change, or the store's URL must name it in another way."""


class _Seen(NamedTuple):
    when: float
    has_replicas: bool


_NEVER = _Seen(-math.inf, False)


class Durability:
    def __init__(self, sharded: bool, durable: bool, replicas: int | None, wait: ReplicaWait) -> None:
        """With no number of `replicas`, a `durable` store waits for one wherever a primary has any."""
        self._sharded, self._durable, self._replicas, self._wait = sharded, durable, replicas, wait
        self._seen: dict[ConnectionPool, _Seen] = {}
        self._trailer = ("INFO", "replication") if durable and replicas is None else None

    def check(self, servers: Mapping[ConnectionPool, Info], writing: bool = True) -> None:
        """Raises `Unfit` if any server is set up wrongly, listing all that must change."""
        if not self._sharded and any(info.field("cluster_enabled") == "1" for info in servers.values()):
            raise Unfit(IN_A_CLUSTER)
        seen, remedies = {}, dict[str, None]()
        for pool, info in servers.items():
            has_replicas = info.has_replicas(self._seen.get(pool, _NEVER).has_replicas)
            seen[pool] = _Seen(time.monotonic(), has_replicas)
            remedies |= dict.fromkeys(info.remedies(has_replicas))
        if not (remedies and self._durable):
            self._seen.update(seen)
        elif writing:
            where = "On every node" if len(servers) > 1 else "On the server"
            raise Unfit(
                f"it can lose acknowledged writes. {where}, {', and '.join(remedies)}. "
                "To accept the loss instead, add ?durable=false to the store's URL"
            )

    def before(self, connections: Mapping[ConnectionPool, Connection]) -> tuple[str, ...] | None:
        """Raises for an unfit server. Returns any trailer: a command sent after the writes, for `after`."""
        oldest = time.monotonic() - ASK_AGAIN
        if due := [pool for pool in connections if self._seen.get(pool, _NEVER).when < oldest]:
            self.check({pool: Info.of(connections[pool]) for pool in due})
        return self._trailer

    def after(
        self, writers: Mapping[ConnectionPool, Connection], trailers: Mapping[ConnectionPool, object]
    ) -> None:
        """Returns once the replicas have what these connections wrote."""
        if self._replicas:
            self._wait(writers, self._replicas)
        elif self._trailer:
            followed = [pool for pool in writers if self._is_followed(pool, writers[pool], trailers[pool])]
            if followed:
                self._wait({pool: writers[pool] for pool in followed}, 1)

    def _is_followed(self, pool: ConnectionPool, connection: Connection, trailer: object) -> bool:
        """Whether the server has replicas to wait for.

        The trailer's reply settles it, unless a replica is away or the server was promoted or restarted.
        """
        if isinstance(trailer, bytes):
            if Info(trailer).has_linked_replica:
                self._seen[pool] = self._seen[pool]._replace(has_replicas=True)
                return True
            if not (Info(trailer).has_backlog or self._seen[pool].has_replicas):
                return False
        self.check({pool: Info.of(connection)})
        return self._seen[pool].has_replicas
