"""Records in Redis: each is one hash, with its version in `_v`. One HMGET reads it, one script writes it."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha1
from typing import Any

from redis import exceptions

from edformer.errors import Unavailable
from edformer.stores.redis_nodes import FAILURES, Command, Nodes, borrow
from edformer.stores.store import ABSENT, Found, Read, Record, Write

# ARGV: expected version, lifetime in ms or '', index of the last value, then '_v', version, name, value, ...
# and last the names to remove.
_WRITE = b"""
local key, last, version = KEYS[1], tonumber(ARGV[3]), ARGV[5]
local current = redis.call('HGET', key, '_v') or ''
if current ~= version and current ~= ARGV[1] then return 0 end
if version == '' then redis.call('DEL', key) end -- even a hash that has lost its version
if version == '' or current == version then return 1 end

local function apply(command, from, to)
  for i = from, to, 2000 do -- unpack fails near 8,000 values
    local reply = redis.pcall(command, key, unpack(ARGV, i, math.min(i + 1999, to)))
    if type(reply) == 'table' then return reply end
  end
end
local function growth()
  local bytes = 0
  for i = 4, last, 2 do bytes = bytes + #ARGV[i + 1] - redis.call('HSTRLEN', key, ARGV[i]) end
  for i = last + 1, #ARGV do bytes = bytes - redis.call('HSTRLEN', key, ARGV[i]) end
  return bytes
end

-- A full server refuses only a script's first write, so nothing is left half done.
local failure = apply('HSET', 4, last)
if failure and string.find(failure.err, 'OOM') and growth() <= 0 then
  redis.call('HDEL', key, '_') -- removes nothing, and is a first write that a full server allows
  failure = apply('HSET', 4, last)
end
failure = failure or apply('HDEL', last + 1, #ARGV)
if failure then return failure end
if ARGV[2] ~= '' then redis.call('PEXPIRE', key, ARGV[2]) end
return 1
"""
_WRITE_SHA = sha1(_WRITE, usedforsecurity=False).hexdigest()

_HINTS = {
    exceptions.AuthenticationError: "the user name or password is missing or wrong",
    exceptions.OutOfMemoryError: "it is full",
    exceptions.MovedError: "it is part of a Cluster, so its URL needs redis+cluster://",
}


class RedisStore:
    def __init__(self, nodes: Nodes, prefix: str, name: str, secrets: Sequence[str]) -> None:
        """`name` stands for the store in messages, and `secrets` are kept out of them."""
        self._nodes = nodes
        self._prefix = _encode(prefix)
        self._name = name
        self._secrets = secrets

    def read(self, reads: Sequence[Read]) -> list[Found]:
        keys = [self._prefix + _encode(read.key) for read in reads]
        commands = [("HMGET", key, "_v", *read.fields) for key, read in zip(keys, reads, strict=True)]
        with self._reporting():
            replies = _checked(self._nodes.run(keys, commands)) if reads else []
        return [Found(reply[0] or ABSENT, reply[1:]) for reply in replies]

    def read_whole(self, keys: Sequence[str]) -> list[Record]:
        encoded = [self._prefix + _encode(key) for key in keys]
        with self._reporting():
            replies = (
                _checked(self._nodes.run(encoded, [("HGETALL", key) for key in encoded])) if keys else []
            )
        records = []
        for reply in replies:
            fields = {
                name.decode("latin-1"): value for name, value in zip(reply[::2], reply[1::2], strict=True)
            }
            records.append(Record(fields.pop("_v", ABSENT), fields))
        return records

    def write(self, writes: Sequence[Write]) -> list[bool]:
        keys = [self._prefix + _encode(write.key) for write in writes]
        commands = list(map(_write_command, keys, writes))
        with self._reporting():
            replies = self._nodes.run(keys, commands) if writes else []
            # A server forgets its scripts when it restarts. EVAL runs the script and teaches it again.
            if again := [i for i, reply in enumerate(replies) if type(reply) is exceptions.NoScriptError]:
                in_full = [("EVAL", _WRITE, *commands[i][2:]) for i in again]
                for i, reply in zip(again, self._nodes.run([keys[i] for i in again], in_full), strict=True):
                    replies[i] = reply
            return [reply == 1 for reply in _checked(replies)]

    def keys(self, prefix: str) -> Iterator[str]:
        pattern = re.sub(rb"[\\*?\[\]]", rb"\\\g<0>", self._prefix + _encode(prefix)) + b"*"
        found: set[bytes] = set()  # SCAN may repeat a key
        with self._reporting(), self._nodes.primaries() as pools:
            for pool in pools:
                with borrow(pool) as connection:  # one, since a cursor means nothing after a failover
                    cursor = None
                    while cursor != b"0":
                        connection.send_command("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 2000)
                        cursor, page = connection.read_response()
                        found.update(page)
        return (_decode(key[len(self._prefix) :]) for key in found)

    def ordered_keys(self, prefix: str, after: str | None, limit: int) -> list[str]:
        return sorted(key for key in self.keys(prefix) if after is None or key > after)[:limit]

    def ping(self) -> None:
        # A node answers PING even while its Cluster is down. These keys spread over the nodes.
        self.read([Read(f"ping {i}", ()) for i in range(32)])

    def close(self) -> None:
        self._nodes.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            cause = re.sub(r"<redis\..*?> - ", "", str(error))  # Sentinel's errors list every setting
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            if hint := _HINTS.get(type(error.__cause__)) or _HINTS.get(type(error)):
                cause = f"{hint} ({cause})"
            raise Unavailable(f"{self._name} is unavailable: {cause}") from None


def _encode(key: str) -> bytes:
    # A Cluster hashes only what stands between the first { and the next }, unless that is nothing.
    return key.replace("{", "{}").encode("utf-8", "surrogatepass")


def _decode(key: bytes) -> str:
    return key.decode("utf-8", "surrogatepass").replace("{}", "{")


def _write_command(key: bytes, write: Write) -> Command:
    pairs: list[str | bytes] = ["_v", write.version]
    removed = []
    for name, value in write.fields.items():
        if value is None:
            removed.append(name)
        else:
            pairs += name, value
    lifetime = "" if write.lifetime is None else math.ceil(write.lifetime * 1000)
    return ("EVALSHA", _WRITE_SHA, "1", key, write.expected, lifetime, 3 + len(pairs), *pairs, *removed)


def _checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, exceptions.ResponseError):
            raise reply
    return replies
