"""The running sums from which questions learn their difficulty, and whose turn it is to publish them.

Every worker adds to the sums of the questions that it has served, and notes those that have moved far enough.
The first to find that the time has come takes that list in the same write, so only that one publishes.
"""

from collections.abc import Mapping, Sequence

from edformer.model.folder.edition import Edition
from edformer.model.folder.evidence import is_worth_publishing
from edformer.state import documents
from edformer.state.documents import Document, field_for
from edformer.state.stores.store import Read, Store

KEY = documents.PREFIX + "answers"
_WAITING = "w"  # the field with the time of the next publication, and the questions that wait for it


def add_evidence(
    store: Store, edition: Edition, sums: Mapping[str, Sequence[float]], now: float, every: float
) -> dict[str, list[float]]:
    """Returns the evidence that this worker is to publish, by question."""
    due: list[str] = []
    names = {id_: field_for(id_) for id_ in sums}

    def add(stored: Document) -> Document:
        changes: Document = {}
        time, waiting = stored.get(_WAITING, (now + every, []))
        waiting = set(waiting)
        for id_, own in sums.items():
            latest = edition.evidence(id_, stored.get(names[id_])).plus(own)
            shown = edition.evidence(id_, edition.edits.answers.get(id_))
            changes[names[id_]] = list(latest)
            if is_worth_publishing(edition.figures(id_, shown), edition.figures(id_, latest)):
                waiting.add(id_)
        due[:] = (
            waiting if not now < time <= now + 2 * every else ()
        )  # the setting or the clock may have changed
        if due or changes:
            changes[_WAITING] = [now + every, []] if due else [time, sorted(waiting)]
        return changes

    wanted = Read(KEY, [_WAITING, *names.values()])
    if sums or add(documents.read(store, [wanted])[0][1]):  # an idle service writes nothing
        documents.change(store, wanted, add)
    if not due:
        return {}
    [(_, stored)] = documents.read(store, [Read(KEY, list(map(field_for, due)))])
    return {id_: stored[field_for(id_)] for id_ in due}
