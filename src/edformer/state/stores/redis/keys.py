"""The names that records have in Redis, and the search for them."""

import re
from collections.abc import Generator

from edformer.state.stores.redis.nodes import Nodes, borrow

STEP = 1000  # keys that one command of a search looks at


class Names:
    def __init__(self, prefix: str) -> None:
        self._prefix = _escaped(prefix)
        self.index = self._prefix + b"{ids}"  # no record has this name, since their braces are escaped
        self.changes = self.index + b"changes"  # the same braces put it on the same node

    def of(self, key: str) -> bytes:
        return self._prefix + _escaped(key)

    def key(self, name: bytes) -> str:
        return name[len(self._prefix) :].decode("utf-8", "surrogatepass").replace("{}", "{")


def scan(nodes: Nodes, names: Names, prefix: str) -> Generator[list[str], None, None]:
    """The records' keys that start with `prefix`, a step at a time. A key may come more than once."""
    pattern = re.sub(rb"[\\*?\[\]]", rb"\\\g<0>", names.of(prefix)) + b"*"
    with nodes.primaries() as pools:
        for pool in pools:
            with borrow(pool) as connection:  # one connection, since a cursor means nothing after a failover
                cursor = None
                while cursor != b"0":
                    connection.send_command("SCAN", cursor or 0, "MATCH", pattern, "COUNT", STEP)
                    cursor, page = connection.read_response()
                    yield [names.key(name) for name in page if not name.startswith(names.index)]


def _escaped(key: str) -> bytes:
    # A Cluster hashes only what stands between the first { and the next }, unless that is nothing.
    return key.replace("{", "{}").encode("utf-8", "surrogatepass")
