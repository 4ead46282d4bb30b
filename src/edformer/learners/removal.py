"""Erasing a learner, and removing one event."""

import time

from edformer.errors import Damaged, NotFound
from edformer.learners import groups
from edformer.learners.codec.record import Need
from edformer.learners.learner import groups_naming, without_event
from edformer.learners.repository import Repository, Transaction

_GROUPS_AT_ONCE = 1000


def erase_learner(repository: Repository, learner_id: str) -> None:
    """Groups are blanked first: only the learner's record says which they are, so a retry needs it."""

    def attempt(transaction: Transaction) -> None:
        [loaded] = repository.load([Need(learner_id, whole=True)])
        try:
            keys = list(map(groups.group_key, groups_naming(loaded.record().learner)))
        except Damaged:
            keys = repository.group_keys()  # any of them may name the learner
        for start in range(0, len(keys), _GROUPS_AT_ONCE):
            _blank(repository, transaction, keys[start : start + _GROUPS_AT_ONCE], learner_id)
        if not transaction.conflicted:
            transaction.erase([loaded])

    repository.transact(attempt)


def remove_event(repository: Repository, learner_id: str, row: int, group_lifetime: float) -> None:
    def attempt(transaction: Transaction) -> None:
        [loaded] = repository.load([Need(learner_id, whole=True)])
        try:
            changed = without_event(loaded.record().learner, row, time.time(), group_lifetime)
        except NotFound:  # which a client that repeats a removal takes for success
            if all(transaction.confirm([loaded])):
                raise
        else:
            transaction.commit([(loaded, changed)])

    repository.transact(attempt)


def _blank(repository: Repository, transaction: Transaction, keys: list[str], learner_id: str) -> None:
    blanked, unreadable, unchanged = [], [], []
    for group in repository.load_groups(keys):
        try:
            places = group.places() or []
        except Damaged:
            unreadable.append(group)  # it is of no use, and may hold the learner's id
        else:
            if (changed := groups.without_learner(places, learner_id)) != places:
                blanked.append((group, changed, None))
            else:
                unchanged.append(group)
    transaction.confirm(unchanged)
    transaction.commit_groups(blanked)
    transaction.erase(unreadable)
