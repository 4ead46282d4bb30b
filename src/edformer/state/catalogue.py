"""The store's catalogue: a record with one field for each recent change, and one for all the earlier."""

from collections.abc import Callable
from dataclasses import replace

from edformer.model.edits import Edits
from edformer.model.folder.contents import ModelFolder
from edformer.model.folder.edition import Edition
from edformer.state import documents
from edformer.state.stores.store import ABSENT, Read, Store, Write

KEY = documents.PREFIX + "catalogue"
MOST_CHANGES = 64  # after so many, they are folded into the first field

_EARLIER = "e"


class StoredCatalogue:
    """It remembers what it has decoded, so that following a change costs little. One thread may use it."""

    def __init__(self, store: Store) -> None:
        self._store, self._version, self._fields = store, ABSENT, dict[str, bytes]()
        self._edits = Edits()

    def read(self) -> Edits:
        """The same object comes again for as long as nothing has changed."""
        if self._store.read([Read(KEY, ())])[0].version != self._version:
            [(version, fields)] = self._store.read_whole([KEY])
            continues = self._fields.items() <= fields.items()
            edits, names = (
                (self._edits, fields.keys() - self._fields) if continues else (Edits(), fields.keys())
            )
            changes = [Edits(**documents.decode(KEY, fields[name])) for name in names]
            for change in sorted(changes, key=lambda change: change.version):
                edits = edits.then(change)
            self._version, self._fields, self._edits = version, fields, edits
        return self._edits

    def change(self, propose: Callable[[Edits], Edits]) -> Edits:
        """`propose` gets the present edits and gives a change, or raises. An idle change is dropped."""

        def attempt() -> Write:
            edits = self.read()
            change = replace(propose(edits), version=edits.version + 1)
            if replace(after := edits.then(change), version=edits.version) == edits:
                return Write.check(KEY, self._version)
            if len(self._fields) < MOST_CHANGES:
                return documents.written(KEY, self._version, {str(change.version): vars(change)})
            return documents.written(
                KEY, self._version, dict.fromkeys(self._fields) | {_EARLIER: vars(after)}
            )

        documents.until_written(self._store, attempt)
        return self.read()


def as_served(model: ModelFolder, store: Store) -> ModelFolder:
    """The model as a service on this store has it now."""
    return Edition(model).with_edits(StoredCatalogue(store).read()).folder
