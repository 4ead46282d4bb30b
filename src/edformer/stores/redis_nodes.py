"""Sends a batch of commands to the right Redis servers in one round trip.

redis-py finds the servers and keeps the connections. Its pipelines cost more than the server does, on a
Cluster too (`benchmarks/cluster.py`), so commands are packed by hiredis and written to a pooled connection.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, Protocol, Self

from hiredis import pack_command
from redis import Connection, ConnectionPool, Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.crc import key_slot
from redis.exceptions import AskError, ClusterDownError, RedisClusterException, RedisError, ResponseError
from redis.retry import Retry

Address = tuple[str, int]
Command = tuple[Any, ...]
Settings = dict[str, Any]  # keyword arguments of redis-py's clients

FAILURES = (RedisError, RedisClusterException, OSError)

_CLIENT: Settings = {
    "protocol": 2,
    "socket_read_size": 128 << 10,  # each read gives up the GIL
    "retry": Retry(NoBackoff(), 0),  # a retry would multiply the timeout; the caller's client retries
    "max_connections": 2**31,  # one for each calling thread
}


class Nodes(Protocol):
    sharded: bool
    """Whether keys lie on several servers, so that a script can touch only one."""

    def run(self, keys: Sequence[bytes], commands: Sequence[Command]) -> list[Any]:
        """The reply to each command, from its key's server. An error reply is returned, not raised."""

    def primaries(self) -> AbstractContextManager[list[ConnectionPool]]:
        """The servers that hold the keys. Fails if keys may have moved between them meanwhile."""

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


def _send(connection: Connection, commands: Sequence[Command]) -> None:
    connection.send_packed_command([b"".join(map(pack_command, commands))], check_health=False)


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

    def __init__(self, client: Redis, sentinels: Sequence[Redis] = ()) -> None:
        self._clients = [client, *sentinels]
        self._pool = client.connection_pool

    @classmethod
    def at(cls, address: Address, settings: Settings) -> Self:
        return cls(Redis(address[0], address[1], **_CLIENT, **settings))

    @classmethod
    def watched(cls, addresses: Sequence[Address], watchers: Settings, name: str, settings: Settings) -> Self:
        sentinel = Sentinel(addresses, sentinel_kwargs=_CLIENT | watchers)
        return cls(sentinel.master_for(name, **_CLIENT, **settings), sentinel.sentinels)

    def run(self, keys: Sequence[bytes], commands: Sequence[Command]) -> list[Any]:
        with borrow(self._pool) as connection:
            _send(connection, commands)
            return [_receive(connection) for _ in commands]

    def primaries(self) -> AbstractContextManager[list[ConnectionPool]]:
        return nullcontext([self._pool])

    def close(self) -> None:
        for client in self._clients:
            client.close()


class Cluster:
    sharded = True

    def __init__(self, addresses: Sequence[Address], settings: Settings) -> None:
        self._addresses = addresses
        self._settings = settings
        self._client: RedisCluster | None = None  # making one connects, so it waits for the first call
        self._stale = False  # whether the client's map of slots may be out of date
        self._refreshing = threading.Lock()

    def run(self, keys: Sequence[bytes], commands: Sequence[Command]) -> list[Any]:
        client = self._current()
        try:
            replies = self._scatter(client, keys, commands)
            for index, reply in enumerate(replies):
                if isinstance(reply, AskError):  # MOVED too
                    replies[index] = self._follow(client, keys[index], commands[index])
                elif isinstance(reply, ClusterDownError):
                    self._stale = True
        except FAILURES:
            self._stale = True
            raise
        return replies

    @contextmanager
    def primaries(self) -> Iterator[list[ConnectionPool]]:
        client = self._current()
        client.nodes_manager.initialize()
        pools = [client.get_redis_connection(node).connection_pool for node in client.get_primaries()]
        before = list(map(_slots, pools))
        yield pools
        if before != list(map(_slots, pools)) or any(b"[" in slots for slots in before):
            raise RedisClusterException("its keys cannot be listed while slots move; try again afterwards")

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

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
    def _scatter(client: RedisCluster, keys: Sequence[bytes], commands: Sequence[Command]) -> list[Any]:
        """Every node gets its commands before any reply is awaited."""
        owner = client.nodes_manager.get_node_from_slot
        shares: defaultdict[ConnectionPool, list[int]] = defaultdict(list)
        for index, key in enumerate(keys):
            shares[client.get_redis_connection(owner(key_slot(key))).connection_pool].append(index)
        replies: list[Any] = [None] * len(commands)
        with ExitStack() as stack:
            borrowed = [(stack.enter_context(borrow(pool)), share) for pool, share in shares.items()]
            for connection, share in borrowed:
                _send(connection, [commands[index] for index in share])
            for connection, share in borrowed:
                for index in share:
                    replies[index] = _receive(connection)
        return replies

    @staticmethod
    def _follow(client: RedisCluster, key: bytes, command: Command) -> Any:
        """redis-py follows the redirections of a slot that has moved or is moving, and corrects its map."""
        try:
            return client.execute_command(
                *command, target_nodes=client.nodes_manager.get_node_from_slot(key_slot(key))
            )
        except ResponseError as error:
            return error
