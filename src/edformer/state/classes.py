"""Classes. They are dealt into a few records, so that listing them is one round trip on any store."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from edformer.state import documents
from edformer.state.documents import Document, field_for
from edformer.state.stores.store import Read, Store, Write

_KEYS = [f"{documents.PREFIX}classes {number}" for number in range(64)]
_LIST = "l"  # the field with each class's name and size, by id


class Class(NamedTuple):
    id: str
    name: str | None
    members: list[str]


def read_classes(store: Store, ids: Sequence[str]) -> list[Class]:
    """Those of the classes that exist."""
    found = documents.read(store, [Read(_key(id_), [field_for(id_)]) for id_ in ids])
    return [Class(*one) for _, document in found for one in document.values()]


def list_classes(store: Store) -> dict[str, tuple[str | None, int]]:
    """Every class's name and size."""
    found = documents.read(store, [Read(key, [_LIST]) for key in _KEYS])
    return {id_: one for _, document in found for id_, one in document.get(_LIST, {}).items()}


def put_class(store: Store, new: Class) -> None:
    documents.change(store, Read(_key(new.id), [_LIST]), lambda document: _with(document, [new]))


def remove_class(store: Store, id_: str) -> bool:
    """Returns whether there was such a class."""
    found = False

    def remove(document: Document) -> Document:
        nonlocal found
        found = document.get(_LIST, {}).pop(id_, None) is not None
        return {**document, field_for(id_): None} if found else {}

    documents.change(store, Read(_key(id_), [_LIST]), remove)
    return found


def leave_all(store: Store, learner_ids: Collection[str]) -> None:
    """Takes the learners out of every class."""

    def without(document: Document) -> list[Class]:
        classes = (Class(*one) for name, one in document.items() if name != _LIST)
        return [
            one._replace(members=[id_ for id_ in one.members if id_ not in learner_ids])
            for one in classes
            if any(id_ in one.members for id_ in learner_ids)
        ]

    def attempt(key: str) -> Write:
        [(version, document)] = documents.read_whole(store, [key])
        return documents.written(key, version, _with(document, without(document)))

    for key, (_, document) in zip(_KEYS, documents.read_whole(store, _KEYS), strict=True):
        if without(document):
            documents.until_written(store, partial(attempt, key))


def _with(document: Document, classes: Sequence[Class]) -> Document:
    listed = document.get(_LIST, {}) | {one.id: [one.name, len(one.members)] for one in classes}
    return {_LIST: listed, **{field_for(one.id): list(one) for one in classes}} if classes else {}


def _key(id_: str) -> str:
    return _KEYS[xxh3_64_intdigest(id_.encode()) % len(_KEYS)]
