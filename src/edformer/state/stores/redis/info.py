"""What a Redis server says of itself. `INFO` answers on managed servers too, where `CONFIG` is closed."""

import re
from typing import NamedTuple, Self

from redis import Connection
from redis.exceptions import ResponseError

IN_A_CLUSTER = "it is part of a Cluster, so its URL needs redis+cluster://"

_RESTART_SECONDS = 60  # the time within which a restarted primary's replicas should be back


class Info(NamedTuple):
    text: bytes  # empty if the server refuses to tell

    @classmethod
    def of(cls, connection: Connection) -> Self:
        text = b""
        for section in "default", "commandstats":
            connection.send_command("INFO", section, check_health=False)
            try:
                text += connection.read_response()
            except ResponseError:
                return cls(b"")
        return cls(text)

    def field(self, name: str) -> str:
        """The value of an INFO field, or an empty string if there is none of this name."""
        found = re.search(rb"\n%s:([^\r]*)" % name.encode(), self.text)
        return found[1].decode(errors="replace") if found else ""

    @property
    def has_linked_replica(self) -> bool:
        return b",state=online" in self.text

    @property
    def has_backlog(self) -> bool:
        """A primary has a replication backlog from its first replica to `repl-backlog-ttl` after its last."""
        return b"\nrepl_backlog_active:1" in self.text

    def has_replicas(self, had_before: bool) -> bool:
        """A disconnected replica counts, since a failover to it would lose what is written meanwhile."""
        if self.has_linked_replica:
            return True
        # A promoted replica and a server that was backed up also have a backlog, but have had no PSYNC call.
        if self.has_backlog:
            return bool(re.match("calls=[1-9]", self.field("cmdstat_psync")))
        return had_before and int(self.field("uptime_in_seconds") or 0) < _RESTART_SECONDS

    def remedies(self, has_replicas: bool) -> list[str]:
        """What to change so that the server keeps what it acknowledges."""
        if not self.text:
            return ["allow the user INFO (+info), which shows how the server keeps its data"]
        remedies = []
        if (policy := self.field("maxmemory_policy")).startswith("allkeys"):
            remedies.append(f"set `maxmemory-policy noeviction`, since {policy} evicts learners")
        if not (self.field("aof_enabled") == "1" or has_replicas or self.field("role") == "slave"):
            remedies.append("set `appendonly yes` or add a replica, since a crash loses what only memory has")
        return remedies
