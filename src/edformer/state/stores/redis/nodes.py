"""Sends a batch of commands to the right Redis servers in one round trip.

redis-py finds the servers and keeps the connections. Its pipelines cost more than the server does, on a
Cluster too (`benchmarks/cluster.py`), so commands are packed by hiredis and written to a pooled connection.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, Protocol, Self

from hiredis import pack_command
from redis import Connection, ConnectionPool, Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.crc import key_slot
from redis.exceptions import (
    AskError,
    ClusterDownError,
    MovedError,
    RedisClusterException,
    RedisError,
    ResponseError,
)
from redis.retry import Retry

from edformer.state.stores.redis.durability import Durability

Address = tuple[str, int]
Command = tuple[Any, ...]
Settings = dict[str, Any]  # keyword arguments of redis-py's clients

FAILURES = (RedisError, RedisClusterException, OSError)

_REDIRECTS = 5  # the most redirections that one command follows in a Cluster
_MAYBE_REPLACED = "READONLY", "MASTERDOWN", "NOREPLICAS"  # what a former primary answers

_CLIENT: Settings = {
    "protocol": 2,
    "socket_read_size": 128 << 10,  # each read gives up the GIL
    "retry": Retry(NoBackoff(), 0),  # a retry would multiply the timeout; the caller's client retries
    "max_connections": 2**31,  # one for each calling thread
}


class Nodes(Protocol):
    sharded: bool
    """Whether keys lie on several servers, so that a script can touch only one."""

    def run(
        self, keys: Sequence[bytes], commands: Sequence[Command], durability: Durability | None = None
    ) -> list[Any]:
        """The reply to each command, from its key's server. An error reply is returned, not raised.

        Commands that write come with `durability`.
        """

    def one_for_each(self, keys: Sequence[bytes]) -> list[bytes]:
        """One of these keys for each server that would hold any."""

    def primaries(self) -> AbstractContextManager[list[ConnectionPool]]:
        """The servers that hold the keys. Fails if keys may have moved between them meanwhile."""

    def every_server(self) -> list[ConnectionPool]:
        """The primaries, and those of their replicas that the Cluster or the sentinels name."""

    def close(self) -> None: ...


@contextmanager
def borrow(pool: ConnectionPool) -> Iterator[Connection]:
    connection = pool.get_connection()
    try:
        yield connection
    except BaseException:
        connection.disconnect()  # or the next borrower would read the replies still on their way
        raise
    finally:
        pool.release(connection)


def checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, ResponseError):
            raise reply
    return replies


def _exchange(
    shares: Mapping[ConnectionPool, Sequence[Command]], durability: Durability | None
) -> dict[ConnectionPool, list[Any]]:
    """Every server gets its commands before any reply is awaited."""
    with ExitStack() as stack:
        connections = {pool: stack.enter_context(borrow(pool)) for pool in shares}
        trailer = durability.before(connections) if durability else None
        for pool, connection in connections.items():
            commands = [*shares[pool], trailer] if trailer else shares[pool]
            connection.send_packed_command([b"".join(map(pack_command, commands))], check_health=False)
        replies = {pool: [_receive(connections[pool]) for _ in share] for pool, share in shares.items()}
        trailers = {pool: _receive(connections[pool]) for pool in shares if trailer}
        if durability:
            writers = {pool: connections[pool] for pool in shares if any(map(_has_run, replies[pool]))}
            durability.after(writers, trailers)
    return replies


def _has_run(reply: Any) -> bool:
    """Whether a write got past redirections and refusals. `OK` is only the reply to ASKING."""
    return reply != b"OK" and not isinstance(reply, ResponseError)


def _may_be_replaced(reply: Any) -> bool:
    if not isinstance(reply, ResponseError):
        return False
    return f"{reply.status_code or ''}{reply}".startswith(_MAYBE_REPLACED)


def _receive(connection: Connection) -> Any:
    try:
        return connection.read_response()
    except ResponseError as error:
        return error


def _slots(pool: ConnectionPool) -> bytes:
    """A Cluster node's own account of its slots. Those on the move are in square brackets."""
    with borrow(pool) as connection:
        connection.send_command("CLUSTER", "NODES")
        lines: list[bytes] = connection.read_response().splitlines()
    return b" ".join(next(line for line in lines if b"myself" in line).split()[8:])


class Server:
    """One primary, at a fixed address or wherever the sentinels say that it is."""

    sharded = False

    def __init__(
        self, client: Redis, sentinels: Sequence[Redis] = (), replicas: Callable[[], list[Redis]] = list
    ) -> None:
        self._clients, self._replicas = [client, *sentinels], replicas
        self._pool = client.connection_pool

    @classmethod
    def at(cls, address: Address, settings: Settings) -> Self:
        return cls(Redis(address[0], address[1], **_CLIENT, **settings))

    @classmethod
    def watched(cls, addresses: Sequence[Address], watchers: Settings, name: str, settings: Settings) -> Self:
        sentinel = Sentinel(addresses, sentinel_kwargs=_CLIENT | watchers)
        return cls(
            sentinel.master_for(name, **_CLIENT, **settings),
            sentinel.sentinels,
            lambda: [
                Redis(str(host), int(port), **_CLIENT, **settings)
                for host, port in sentinel.discover_slaves(name)
            ],
        )

    def run(
        self, keys: Sequence[bytes], commands: Sequence[Command], durability: Durability | None = None
    ) -> list[Any]:
        """After a failure or a demotion, drops idle connections too: the primary may have moved."""
        try:
            replies = _exchange({self._pool: commands}, durability)[self._pool]
        except FAILURES:
            self._reconnect()
            raise
        if any(map(_may_be_replaced, replies)):
            self._reconnect()
        return replies

    def one_for_each(self, keys: Sequence[bytes]) -> list[bytes]:
        return [keys[0]]

    def primaries(self) -> AbstractContextManager[list[ConnectionPool]]:
        return nullcontext([self._pool])

    def every_server(self) -> list[ConnectionPool]:
        self._clients += (replicas := self._replicas())
        return [self._pool, *(replica.connection_pool for replica in replicas)]

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def _reconnect(self) -> None:
        self._pool.disconnect(inuse_connections=False)


class Cluster:
    sharded = True

    def __init__(self, addresses: Sequence[Address], settings: Settings) -> None:
        self._addresses = addresses
        self._settings = settings
        self._client: RedisCluster | None = None  # making one connects, so it waits for the first call
        self._stale = False  # whether the client's map of slots may be out of date
        self._refreshing = threading.Lock()
        self._newcomers: dict[Address, ClusterNode] = {}  # nodes that a redirection named before the map

    def run(
        self, keys: Sequence[bytes], commands: Sequence[Command], durability: Durability | None = None
    ) -> list[Any]:
        client, replies = self._current(), list[Any]([None] * len(commands))
        try:
            targets = dict(enumerate(map(client.nodes_manager.get_node_from_slot, map(key_slot, keys))))
            for _ in range(1 + _REDIRECTS):
                self._scatter(client, targets, commands, replies, durability)
                if not (targets := self._redirected(client, targets, replies)):
                    break
        except FAILURES:
            self._stale = True
            raise
        return replies

    def one_for_each(self, keys: Sequence[bytes]) -> list[bytes]:
        owner = self._current().nodes_manager.get_node_from_slot
        return list({owner(key_slot(key)).name: key for key in keys}.values())

    @contextmanager
    def primaries(self) -> Iterator[list[ConnectionPool]]:
        client = self._current()
        client.nodes_manager.initialize()
        pools = [client.get_redis_connection(node).connection_pool for node in client.get_primaries()]
        before = list(map(_slots, pools))
        yield pools
        if before != list(map(_slots, pools)) or any(b"[" in slots for slots in before):
            raise RedisClusterException("its keys cannot be listed while slots move; try again afterwards")

    def every_server(self) -> list[ConnectionPool]:
        client = self._current()
        return [client.get_redis_connection(node).connection_pool for node in client.get_nodes()]

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        for node in self._newcomers.values():
            if node.redis_connection is not None:
                node.redis_connection.close()

    def _current(self) -> RedisCluster:
        if self._client is None:
            self._client = RedisCluster(
                startup_nodes=[ClusterNode(*address) for address in self._addresses],
                dynamic_startup_nodes=False,  # the URL's names outlive the addresses that nodes report
                **_CLIENT,
                **self._settings,
            )
        elif self._stale and self._refreshing.acquire(blocking=False):  # other threads go on with the old map
            try:
                with suppress(*FAILURES):
                    self._client.nodes_manager.initialize()
                    self._stale = False
            finally:
                self._refreshing.release()
        return self._client

    @staticmethod
    def _scatter(
        client: RedisCluster,
        targets: Mapping[int, ClusterNode],
        commands: Sequence[Command],
        replies: list[Any],
        durability: Durability | None,
    ) -> None:
        """Sends the commands at these places to their nodes, and replaces their `replies`."""
        shares: defaultdict[ConnectionPool, list[Command]] = defaultdict(list)
        places = []
        for index, node in targets.items():
            share = shares[pool := client.get_redis_connection(node).connection_pool]
            if type(replies[index]) is AskError:  # its slot is on the move
                share.append(("ASKING",))
            places.append((index, pool, len(share)))
            share.append(commands[index])
        received = _exchange(shares, durability)
        for index, pool, place in places:
            replies[index] = received[pool][place]

    def _redirected(
        self, client: RedisCluster, targets: Mapping[int, ClusterNode], replies: Sequence[Any]
    ) -> dict[int, ClusterNode]:
        """The node to try next for each command that was redirected."""
        onward = {}
        for index, node in targets.items():
            if not isinstance(reply := replies[index], ResponseError):
                continue
            if isinstance(reply, MovedError | ClusterDownError) or _may_be_replaced(reply):
                self._stale = True
            if isinstance(reply, AskError):  # MovedError is a subclass of AskError
                address = reply.host or node.host, reply.port
                known = client.get_node(*address)
                onward[index] = known or self._newcomers.setdefault(address, ClusterNode(*address))
        return onward
