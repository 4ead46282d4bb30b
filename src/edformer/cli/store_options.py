"""What the commands that read a store share."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edformer.errors import Damaged, EdFormerError
from edformer.state.stores.store import ORDERED, Store
from edformer.state.stores.urls import DEFAULT_STORE, open_store

if TYPE_CHECKING:
    from edformer.model.catalogue import Catalogue
    from edformer.model.dataset import Dataset
    from edformer.model.edits import Edits
    from edformer.model.folder.contents import ModelFolder

StoreUrl = Annotated[
    str, Option(metavar="URL", envvar="EDFORMER_STORE", help="The store of learners' histories.")
]
CatalogueUrl = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar="EDFORMER_STORE",
        help="The store, for its catalogue. The default one is used if it has edits.",
    ),
]
NO_LEARNERS = "the store has no learners: check --store and its prefix, or serve or import some answers first"


class Skipped:
    """Names each learner whose record is damaged. A command that has left one out does not succeed."""

    def __init__(self) -> None:
        self._count = 0

    def __call__(self, error: EdFormerError) -> None:
        self._count += 1
        print(f"Skipped {error}", file=sys.stderr)

    def check(self, outcome: str) -> None:
        if self._count:
            raise Damaged(
                f"{outcome}. Learners whose records are damaged: {self._count:,}. "
                "Restore the store from a backup, or erase them"
            )

    def protect(self, out: Path) -> None:
        """Refuses to replace `out` if learners were skipped, since it may hold the last copy of them."""
        if out.is_file():
            self.check(f"{out} stays as it was: give --out a new name to write the learners who can be read")


@contextmanager
def existing_store(url: str, may_be_empty: bool = False) -> Iterator[Store]:
    """Opens a store that has learners. On Redis, having none is the only sign of a mistyped prefix."""
    with closing(open_store(url, create=False)) as store:
        if not may_be_empty and next(store.keys(ORDERED), None) is None:
            raise EdFormerError(NO_LEARNERS)
        yield store


def stored_edits(url: str) -> "Edits":
    from edformer.state.catalogue import StoredCatalogue

    with closing(open_store(url, create=False)) as store:
        return StoredCatalogue(store).read()


def with_catalogue(url: str | None) -> str | None:
    """The store whose catalogue a command uses: the one given, or else the default if it has edits."""
    if url or not Path(DEFAULT_STORE.removeprefix("sqlite:///")).is_file():
        return url
    edits = stored_edits(DEFAULT_STORE)
    return DEFAULT_STORE if edits.questions or edits.skills else None


def served_model(model: Path, url: str | None) -> "ModelFolder":
    """The model as a service on that store has it."""
    from edformer.model.folder.contents import read_folder
    from edformer.state.catalogue import as_served

    folder = read_folder(model)
    if not url:
        return folder
    with closing(open_store(url, create=False)) as store:
        return as_served(folder, store)


@contextmanager
def stored_histories(url: str, catalogue: "Catalogue") -> Iterator["Dataset"]:
    """The store's histories as a dataset, each as it stood when it was read."""
    from edformer.state.exporting import export_logs
    from edformer.training.datasets.spool import spooled

    skipped = Skipped()
    with existing_store(url) as store, spooled(export_logs(store, skipped), catalogue) as histories:
        skipped.check("the model stays as it was")
        if not histories.event_count:
            raise EdFormerError(NO_LEARNERS)
        yield histories
