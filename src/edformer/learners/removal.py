"""Erasing a learner, and removing one event."""

from functools import partial

from edformer.features.featuriser import Featuriser
from edformer.learners import groups
from edformer.learners.edits import ATTEMPTS, Edit, commit, contended, prepare, run
from edformer.learners.learner import PREFIX, Learner, fields_for
from edformer.learners.record import Record
from edformer.stores.store import Store

_GROUPS_AT_ONCE = 1000


def erase_learner(store: Store, learner: str) -> None:
    """Groups are blanked first: only the learner's record says which they are, so a retry needs it."""

    def erase(record: Record) -> list[int]:
        codes = Learner(record, None).groups()
        record.erase()
        return list(codes)

    edit = Edit(PREFIX + learner, fields_for(), erase)
    blank = partial(groups.blank, learner=learner)
    for _ in range(ATTEMPTS):
        prepare(store, [edit])
        keys = [groups.group_key(code) for code in edit.value()]
        for start in range(0, len(keys), _GROUPS_AT_ONCE):
            run(store, [Edit(key, groups.FIELDS, blank) for key in keys[start : start + _GROUPS_AT_ONCE]])
        if not commit(store, [edit]):
            return
    raise contended()


def remove_event(
    store: Store, featuriser: Featuriser, learner_id: str, row: int, group_lifetime: float
) -> None:
    def remove(record: Record) -> None:
        learner = Learner(record, featuriser)
        learner.remove(row, group_lifetime)
        learner.settle()
        learner.save()

    run(store, [Edit(PREFIX + learner_id, fields_for(), remove)])
