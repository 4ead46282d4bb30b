"""Work on many records at once, in a number of round trips that does not grow with them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from edformer.errors import EdFormerError, Unavailable
from edformer.learners.record import Missing, Record
from edformer.stores.store import Read, Store

T = TypeVar("T")

ATTEMPTS = 40
"""Each lost race means that another writer got through, so only a very hot record runs out."""


@dataclass(slots=True)
class Edit(Generic[T]):
    """`work` reads and changes one record, and has no other effect: it may be run several times."""

    key: str
    expects: Sequence[str]  # the fields that it will probably read
    work: Callable[[Record], T]
    record: Record = field(init=False)
    result: T = field(init=False)
    error: EdFormerError | None = field(init=False, default=None)
    wrote: bool = field(init=False, default=False)
    beaten: bool = field(init=False, default=False)  # by another writer, so it was not written

    def value(self) -> T:
        if self.error:
            raise self.error
        return self.result


def prepare(store: Store, edits: Iterable[Edit[Any]]) -> None:
    """Read what each edit needs and run it, leaving its result or error in it. Nothing is written."""
    waiting = []
    for edit in edits:
        edit.record, edit.error, edit.beaten = Record(edit.key), None, False
        waiting.append((edit, edit.expects))
    for _ in range(ATTEMPTS):
        if not waiting:
            return
        replies = store.read([Read(edit.key, fields) for edit, fields in waiting])
        asked, waiting = waiting, []
        for (edit, fields), found in zip(asked, replies, strict=True):
            edit.record.absorb(fields, found)
            try:
                edit.result = edit.work(edit.record)
            except Missing as missing:
                waiting.append((edit, [*{*fields, *missing.fields}]))
            except EdFormerError as error:
                edit.error = error
    for edit, _ in waiting:
        edit.error = contended()


def commit(store: Store, edits: Iterable[Edit[T]]) -> list[Edit[T]]:
    """Write what prepared edits changed. Returns those that were beaten."""
    changed = [(edit, write) for edit in edits if (write := edit.record.write())]
    written = store.write([write for _, write in changed]) if changed else []
    for (edit, _), done in zip(changed, written, strict=True):
        edit.wrote, edit.beaten = done, not done
    return [edit for edit, _ in changed if edit.beaten]


def run(store: Store, edits: Sequence[Edit[T]]) -> list[T]:
    """Prepare and commit, again for those that lose a race."""
    left = edits
    for _ in range(ATTEMPTS):
        prepare(store, left)
        for edit in left:
            edit.value()
        if not (left := commit(store, left)):
            return [edit.result for edit in edits]
    raise contended()


def contended() -> Unavailable:
    return Unavailable("other requests keep changing the same learner or group: send this one again")
