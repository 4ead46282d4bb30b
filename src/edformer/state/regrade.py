"""Marks stored answers again by a catalogue's keys."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from edformer.errors import EdFormerError
from edformer.model.events import QUESTION, UNKNOWN
from edformer.model.ids import code_of
from edformer.model.times import now_ms
from edformer.state.directory import batches, learner_ids
from edformer.state.learner import Learner
from edformer.state.residents import Residents
from edformer.state.rules import Answer, decide
from edformer.state.stores.store import Store

Kind = Literal["now_right", "now_wrong", "without_option"]
Tally = Counter[tuple[int, Kind]]  # by the question's code


@dataclass
class Regraded:
    learners: int = 0  # how many learners had an answer changed
    counts: Tally = field(default_factory=Counter)


def regrade(
    store: Store, keys: Mapping[str, int], dry_run: bool, on_damaged: Callable[[EdFormerError], None]
) -> Regraded:
    """Each learner is written atomically, so a run that was cut short is completed by running it again."""
    by_code, done = {code_of(id_): key for id_, key in keys.items()}, Regraded()
    tallies: dict[str, Tally] = {}

    def mark(learner: Learner) -> None:
        if learner.is_readable(on_damaged):
            answers, tallies[learner.id] = _marked(learner, by_code)
            for entry, line in decide(learner.history, answers, (), {}, now_ms()).entries.values():
                learner.put(entry, line)

    for some in batches(store, learner_ids(store)):
        if dry_run:
            with Residents(store).hold(some) as learners:
                for learner in learners:
                    mark(learner)
        else:
            Residents(store).change(some, mark)
        for tally in tallies.values():
            done.learners += any(kind != "without_option" for _, kind in tally)
            done.counts.update(tally)
        tallies.clear()
    return done


def _marked(learner: Learner, keys: Mapping[int, int]) -> tuple[list[Answer], Tally]:
    events = learner.history.events()
    key = np.array([keys.get(code, UNKNOWN) for code in events["content"].tolist()], np.int8)
    keyed, chose = (events["kind"] == QUESTION) & (key != UNKNOWN), events["option"] != UNKNOWN
    right = events["option"] == key
    wrongly_marked = keyed & chose & (events["outcome"] != right)
    kinds: dict[Kind, np.ndarray] = {
        "now_right": wrongly_marked & right,
        "now_wrong": wrongly_marked & ~right,
        "without_option": keyed & ~chose & (events["outcome"] != UNKNOWN),
    }
    tally = Counter((code, kind) for kind, own in kinds.items() for code in events["content"][own].tolist())
    answers = [
        Answer(at, int(events["row"][at]), int(right[at]), int(events["option"][at]), corrects=True)
        for at in np.flatnonzero(wrongly_marked).tolist()
    ]
    return answers, tally
