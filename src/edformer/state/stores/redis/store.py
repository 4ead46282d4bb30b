"""Records in Redis: each is one hash, with its version in `_v`. One script writes any number of them."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from redis import exceptions

from edformer.errors import Conflict, EdFormerError, Unavailable
from edformer.state.stores.redis.durability import Durability, Unfit
from edformer.state.stores.redis.index import Index, member
from edformer.state.stores.redis.info import IN_A_CLUSTER, Info
from edformer.state.stores.redis.keys import Names, scan
from edformer.state.stores.redis.nodes import FAILURES, Command, Nodes, borrow, checked
from edformer.state.stores.redis.scripts import PROBE, PROBE_SHA, REFUSED, WRITE, WRITE_SHA, WRITTEN
from edformer.state.stores.store import ABSENT, CHECK, ORDERED, Found, Read, Record, Write

INDEXING_SECONDS = 5  # the longest that a listing may spend on rebuilding a missing index

_PING_KEYS = [f"ping {number}" for number in range(128)]  # they spread over a Cluster's nodes

_HINTS = {
    exceptions.AuthenticationError: "the user name or password is missing or wrong",
    exceptions.OutOfMemoryError: "it is full",
    exceptions.ReadOnlyError: "it is a replica, not the primary",
    exceptions.NoPermissionError: "the user's ACL lacks a right that EdFormer needs",
    exceptions.MovedError: IN_A_CLUSTER,
    exceptions.ClusterCrossSlotError: IN_A_CLUSTER,
}


class RedisStore:
    def __init__(
        self,
        nodes: Nodes,
        prefix: str,
        name: str,
        secrets: Sequence[str],
        durability: Durability | None = None,
    ) -> None:
        """`name` stands for the store in messages, and `secrets` are kept out of them."""
        self._nodes = nodes
        self._durability = durability
        self._prefix, self._names = prefix, Names(prefix)
        self._index = Index(nodes, self._names)
        self._name = name
        self._secrets = secrets
        self.is_atomic = not nodes.sharded

    def check_servers(self, writing: bool) -> None:
        """Refuses servers that are set up wrongly. One that is down now is checked when it is written to."""
        servers = {}
        with suppress(*FAILURES):
            for pool in self._nodes.every_server():
                with suppress(*FAILURES), borrow(pool) as connection:
                    servers[pool] = Info.of(connection)
        try:
            if self._durability:
                self._durability.check(servers, writing)
        except Unfit as error:
            self.close()
            raise EdFormerError(f"cannot use {self._name}: {error}") from None

    def read(self, reads: Sequence[Read]) -> list[Found]:
        names = [self._names.of(read.key) for read in reads]
        commands = [("HMGET", name, "_v", *read.fields) for name, read in zip(names, reads, strict=True)]
        with self._reporting():
            replies = checked(self._nodes.run(names, commands)) if reads else []
        return [Found(reply[0] or ABSENT, reply[1:]) for reply in replies]

    def read_whole(self, keys: Sequence[str]) -> list[Record]:
        names = list(map(self._names.of, keys))
        with self._reporting():
            replies = checked(self._nodes.run(names, [("HGETALL", name) for name in names])) if keys else []
        records = []
        for reply in replies:
            fields = {
                name.decode("latin-1"): value for name, value in zip(reply[::2], reply[1::2], strict=True)
            }
            records.append(Record(fields.pop("_v", ABSENT), fields))
        return records

    def write(self, writes: Sequence[Write], together: bool = False) -> list[bool]:
        if not writes:
            return []
        with self._reporting():
            if self.is_atomic:
                return [result != REFUSED for result in self._write([writes], together)]
            assert not together
            return [result != REFUSED for result in self._write_apart_from_index(writes)]

    def purge(self, traces: Sequence[bytes]) -> None:
        self.ping()  # Redis's files are out of reach, so only wait until all replicas have the changes

    def keys(self, prefix: str) -> Iterator[str]:
        with self._reporting():
            return iter({key for step in scan(self._nodes, self._names, prefix) for key in step})

    def ordered_keys(self, prefix: str, after: str | None, limit: int) -> list[str]:
        with self._reporting():
            if (keys := self._index.page(prefix, after, limit)) is None:
                self._index.rebuild(INDEXING_SECONDS)
                keys = self._index.page(prefix, after, limit)
        if keys is None:
            raise Conflict(f"{self._name} has no complete index of its learners: run `edformer migrate`")
        return keys

    def changed_since(self, time: int) -> list[tuple[str, int]]:
        with self._reporting():
            return self._index.changed_since(time)

    def rebuild_index(self) -> None:
        with self._reporting():
            self._index.rebuild(math.inf)

    def ping(self) -> None:
        self.read([Read(key, ()) for key in _PING_KEYS])  # a node answers PING even while its Cluster is down
        with self._reporting():
            names = self._nodes.one_for_each(list(map(self._names.of, _PING_KEYS)))
            scripts = ("EVAL", PROBE), ("EVALSHA", PROBE_SHA)
            commands = [(*script, 1, name) for script in scripts for name in names]
            checked(self._nodes.run(names * 2, commands, self._durability))

    def close(self) -> None:
        self._nodes.close()

    def _write(self, batches: Sequence[Sequence[Write]], together: bool = False) -> bytes:
        """Runs WRITE once for each batch, and returns a byte for each write."""
        indexes = [self._names.index, self._names.changes] if self.is_atomic else []
        names = [[self._names.of(write.key) for write in batch] for batch in batches]
        arguments = [
            (len(own) + len(indexes), *own, *indexes, len(own), int(together), *_script_arguments(batch))
            for own, batch in zip(names, batches, strict=True)
        ]
        replies: list[Any] = [None] * len(batches)

        def send(places: Sequence[int], script: Command) -> None:
            commands = [script + arguments[i] for i in places]
            received = self._nodes.run([names[i][0] for i in places], commands, self._durability)
            for i, reply in zip(places, received, strict=True):
                replies[i] = reply

        send(range(len(batches)), ("EVALSHA", WRITE_SHA))
        # A server forgets its scripts when it restarts. EVAL runs the script and teaches it again.
        if again := [i for i, reply in enumerate(replies) if type(reply) is exceptions.NoScriptError]:
            send(again, ("EVAL", WRITE))
        return b"".join(checked(replies))

    def _write_apart_from_index(self, writes: Sequence[Write]) -> bytes:
        """Adds index entries before their records and removes them after, so a crash hides no record."""
        new = [write.key for write in writes if write.version and _changes_index(write)]
        self._index.add(new, [write.noted for write in writes if write.noted], self._durability)
        results = self._write([[write] for write in writes])
        self._index.settle(
            {
                write.key: write.version != ABSENT
                for write, result in zip(writes, results, strict=True)
                if result == WRITTEN and _changes_index(write)
            }
        )
        return results

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            cause = re.sub(r"<redis\..*?> - ", "", str(error))  # Sentinel's errors list every setting
            cause = re.sub(rf"(?s)(?<={re.escape(self._prefix + ORDERED)}).*", "***", cause)  # a learner's id
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            if hint := _HINTS.get(type(error.__cause__)) or _HINTS.get(type(error)):
                cause = f"{hint} ({cause})"
            raise Unavailable(f"{self._name} is unavailable: {cause}") from None


def _changes_index(write: Write) -> bool:
    key, expected, version, fields, *_ = write
    return not (expected and version) and fields is not CHECK and key.startswith(ORDERED)


def _script_arguments(writes: Sequence[Write]) -> list[Any]:
    arguments: list[Any] = []
    for write in writes:
        key, expected, version, fields, lifetime, noted = write
        pairs: list[str | bytes] = ["_v", version]
        more: list[Any] = []
        for field, value in fields.items():
            if value is None:
                more.append(field)
            else:
                pairs += field, value
        if (more or lifetime or noted or not (expected and version)) and fields is not CHECK:
            name, time = noted or ("", "")
            entry = member(key) if _changes_index(write) else ""
            more = [math.ceil(lifetime * 1000) if lifetime else "", entry, member(name), time, *more]
        arguments += expected, len(pairs), len(more), *pairs, *more
    return arguments
