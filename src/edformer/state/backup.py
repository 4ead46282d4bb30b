"""The catalogue, classes and scores of a store, as the file that goes beside an export of its learners."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from edformer.errors import Damaged, EdFormerError, NewerFormat
from edformer.state import documents
from edformer.state.documents import FORMAT_VERSION, PREFIX, Document
from edformer.state.scores import DAY_PREFIX, KEPT_DAYS
from edformer.state.stores.store import Store


def companion_of(export: Path) -> Path:
    return export.with_name(export.name + ".course.json")


def dump(store: Store) -> bytes:
    keys = sorted(store.keys(PREFIX))
    records = {
        key: document for key, (_, document) in zip(keys, documents.read_whole(store, keys), strict=True)
    }
    content = {"format_version": FORMAT_VERSION, "checksum": _checksum(records), "records": records}
    return orjson.dumps(content, option=orjson.OPT_SORT_KEYS)


def _checksum(records: dict[str, Document]) -> str:
    """The records go into a store as they are, so a file that was edited must be refused."""
    return xxh3_64_hexdigest(orjson.dumps(records, option=orjson.OPT_SORT_KEYS))


def parse(path: Path) -> dict[str, Document]:
    try:
        content: dict[str, Any] = orjson.loads(path.read_text("utf-8-sig"))
        if content["format_version"] > FORMAT_VERSION:
            raise NewerFormat(str(path), content["format_version"], FORMAT_VERSION)
        if _checksum(content["records"]) != content["checksum"]:
            raise ValueError("it does not match its checksum")
        return {PREFIX + key.removeprefix(PREFIX): dict(fields) for key, fields in content["records"].items()}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise EdFormerError(f"{path} is not as `edformer export` wrote it: {error}") from None


def restore(store: Store, records: dict[str, Document], warn: Callable[[str], None]) -> None:
    """Writes the records that the store lacks, or has only in damaged form. Its own are newer, and stay."""
    kept = []
    for (key, document), (version, fields) in zip(
        records.items(), store.read_whole(list(records)), strict=True
    ):
        try:
            own = {name: documents.decode(key, value) for name, value in fields.items()}
        except Damaged:
            own = {}
        lifetime = KEPT_DAYS * 86_400 if key.startswith(DAY_PREFIX) else None
        write = documents.written(key, version, dict.fromkeys(fields) | document, lifetime)
        if own != document and (own or not store.write([write])[0]):
            kept.append(key.removeprefix(PREFIX).split()[0])
    if kept:
        warn(f"the store has its own records of these, which stay: {', '.join(sorted(set(kept)))}")
