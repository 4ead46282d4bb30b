"""Records whose fields are JSON, for all that a store keeps besides learners and groups."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from edformer.errors import Damaged, NewerFormat, Unavailable
from edformer.model.ids import code_of
from edformer.state.residents import ATTEMPTS
from edformer.state.stores.store import Read, Store, Write, new_version

PREFIX = "c:"
FORMAT_VERSION = 1
_CHECKSUM = 16  # characters

Document = dict[str, Any]
"""By the name of a field. In a change, None removes it."""


def field_for(id_: str) -> str:
    """A name for the field of one question, class or model. A field's name must be a short ASCII word."""
    return f"x{code_of(id_):x}"


def encode(content: Any) -> bytes:
    text = orjson.dumps([FORMAT_VERSION, content])
    return text + xxh3_64_hexdigest(text).encode()


def decode(key: str, stored: bytes) -> Any:
    if xxh3_64_hexdigest(text := stored[:-_CHECKSUM]).encode() != stored[-_CHECKSUM:]:
        raise Damaged(f"the store's record {key!r} is damaged: `edformer import` restores it from a backup")
    version, content = orjson.loads(text)
    if version > FORMAT_VERSION:
        raise NewerFormat(f"the store's record {key!r}", version, FORMAT_VERSION)
    return content


def read(store: Store, reads: Sequence[Read]) -> list[tuple[bytes, Document]]:
    """Each record's version, and those of the fields that it has."""
    return [
        (version, {name: decode(key, value) for name, value in zip(names, values, strict=True) if value})
        for (key, names), (version, values) in zip(reads, store.read(reads), strict=True)
    ]


def read_whole(store: Store, keys: Sequence[str]) -> list[tuple[bytes, Document]]:
    return [
        (version, {name: decode(key, value) for name, value in fields.items()})
        for key, (version, fields) in zip(keys, store.read_whole(keys), strict=True)
    ]


def written(key: str, expected: bytes, changes: Mapping[str, Any], lifetime: float | None = None) -> Write:
    """With no changes, it only checks the version."""
    if not changes:
        return Write.check(key, expected)
    fields = {name: None if content is None else encode(content) for name, content in changes.items()}
    return Write(key, expected, new_version(), fields, lifetime)


def until_written(store: Store, attempt: Callable[[], Write]) -> None:
    """`attempt` reads a record and gives its change. It runs again if another writer came first."""
    if not any(store.write([attempt()])[0] for _ in range(ATTEMPTS)):
        raise Unavailable("other requests keep changing the same record: send this one again")


def change(
    store: Store, wanted: Read, apply: Callable[[Document], Document], lifetime: float | None = None
) -> None:
    def attempt() -> Write:
        [(version, document)] = read(store, [wanted])
        return written(wanted.key, version, apply(document), lifetime)

    until_written(store, attempt)
