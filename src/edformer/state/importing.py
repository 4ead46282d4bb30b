"""Adds the events of a log to a store's histories."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import orjson

from edformer.errors import Conflict, EdFormerError
from edformer.model.blocks import batched, learner_range
from edformer.model.dataset import Dataset, blocks
from edformer.model.events import NO_TIME, QUESTION, UNKNOWN, Event, Log, blank_details
from edformer.model.features.featuriser import Featuriser
from edformer.model.ids import code_of, id_of, imported_row_id
from edformer.model.times import now_ms
from edformer.state.directory import EVENTS_AT_ONCE, batches
from edformer.state.entries import Text, entries_of, line_of, taken
from edformer.state.learner import Learner
from edformer.state.lines import Lines
from edformer.state.matching import Match, match
from edformer.state.residents import Residents
from edformer.state.rules import Answer, decide
from edformer.state.stores.store import Store

LEAST_NESTED = 5  # with fewer lookalikes, one side may have all the other's by chance


@dataclass
class Import:
    """How a log is to be imported, and what has come of it so far."""

    has_clock: bool = True  # whether the log's times say anything
    skips_lookalikes: bool = False
    otherwise: int = 0  # events that the store had already, with another outcome
    filled: int = 0  # pending questions that got their outcome
    described: int = 0  # stored answers that got a score or attributes which they lacked


def logs_to_import(dataset: Dataset) -> Iterator[Log]:
    """The dataset's blocks, with row ids made up for them if the dataset has none."""
    for log in blocks(dataset):
        if dataset.has_row_ids:
            yield log
            continue
        texts = [imported_row_id(dataset.digest, index) for index in log.events["row"].tolist()]
        codes, events = [code_of(text) for text in texts], log.events.copy()
        events["row"] = codes
        yield replace(log, events=events, names=log.names | dict(zip(codes, texts, strict=True)))


def plan_import(store: Store, dataset: Dataset, lookalikes: Literal["skip", "add"] | None) -> Import:
    """Decides how to import a log, and raises any error that the import would. It writes nothing.

    If `lookalikes` is None, they are skipped only if, for every learner in both the log and the store, one
    side has all the other's events, as with an export that keeps growing. Otherwise the user must choose.
    """
    has_clock = any(not np.isin(log.events["time"], (0, NO_TIME)).all() for log in blocks(dataset))
    nested, doubtful, apart, example = 0, 0, False, ""
    for log in logs_to_import(dataset):
        for logs in _in_batches(store, log):
            with Residents(store).hold(logs) as learners:
                for learner in learners:
                    learner.is_readable()
                    found = _match(learner, logs[learner.id], has_clock)
                    nested, doubtful = nested + len(found.nested), doubtful + len(found.doubtful)
                    apart |= found.apart
                    if not example and (alike := found.doubtful or found.nested):
                        content = id_of(int(logs[learner.id].events["content"][min(alike)]), log.names)
                        example = f"learner {learner.id!r} on question {content!r}"
    if lookalikes is None and (doubtful or (nested and (apart or nested < LEAST_NESTED))):
        raise EdFormerError(
            f"nothing was imported: {nested + doubtful:,} rows look like stored events, as that of "
            f"{example}, and no row id or time settles whether they are. If they are those events, use "
            "--lookalikes skip. If they are new attempts, use --lookalikes add"
        )
    return Import(has_clock, lookalikes != "add")


def import_log(
    store: Store, log: Log, featuriser: Featuriser | None, plan: Import | None = None
) -> Iterator[tuple[int, int]]:
    """Appends new events, and fills in what stored ones lack. Yields counts: done, and new.

    Each learner is written atomically, so a run that was cut short is completed by running it again.
    """
    plan = plan or Import()
    for logs in _in_batches(store, log):
        counts = _import(Residents(store, featuriser), logs, plan, featuriser is not None)
        plan.filled += sum(one.filled for one in counts)
        plan.described += sum(one.described for one in counts)
        plan.otherwise += sum(one.otherwise for one in counts)
        yield sum(len(own.events) for own in logs.values()), sum(one.added for one in counts)


class _Counts(NamedTuple):
    added: int
    filled: int
    otherwise: int
    described: int


def _import(residents: Residents, logs: dict[str, Log], plan: Import, with_snapshots: bool) -> list[_Counts]:
    counts = {}

    def add(learner: Learner) -> None:
        learner.is_readable()
        found = _match(learner, logs[learner.id], plan.has_clock)
        stored_as = found.certain | (found.nested | found.doubtful if plan.skips_lookalikes else {})
        counts[learner.id] = _add(learner, logs[learner.id], stored_as)
        if with_snapshots:
            learner.settle()
            learner.scan.follow(len(learner.history))

    residents.change(list(logs), add)
    return list(counts.values())


def _add(learner: Learner, log: Log, stored_as: dict[int, int]) -> _Counts:
    """`stored_as` gives the stored number of each of the log's events that the learner has already."""
    history, events, now = learner.history, list(map(Event._make, log.events.tolist())), now_ms()
    details = blank_details(log.events) if log.details is None else log.details
    attributes = [text and orjson.loads(text) for text in details["attributes"]]
    answers, otherwise, described = [], 0, []
    for at, number in stored_as.items():
        stored, outcome = history.entry(number), events[at].outcome
        otherwise += UNKNOWN != outcome != stored.outcome != UNKNOWN
        if stored.kind == QUESTION and stored.outcome == UNKNOWN != outcome:
            elapsed, score = (
                None if np.isnan(one) else float(one) for one in details[["elapsed", "score"]][at]
            )
            answers.append(
                Answer(at, stored.row, outcome, events[at].option, False, elapsed, score, attributes[at])
            )
        elif stored.outcome == outcome != UNKNOWN and log.details is not None:
            had = Text.parse(history.lines[number]).attributes or {}
            lacking = {name: value for name, value in (attributes[at] or {}).items() if name not in had}
            score = float(details["score"][at]) if math.isnan(stored.score) else math.nan
            if lacking or score >= 0:
                described.append(
                    Answer(
                        at, stored.row, outcome, UNKNOWN, True, None, score if score >= 0 else None, lacking
                    )
                )
    for entry, line in decide(history, answers + described, (), {}, now).entries.values():
        learner.put(entry, line)

    new = [at for at in range(len(events)) if at not in stored_as]
    entries = taken(entries_of(log.events, details), np.array(new, np.intp))
    if new and (user_key := details["user_key"][0]):  # it is a store's own export, with times of its own
        learner.begin_again(now, user_key=None if history else bytes.fromhex(user_key))
    else:
        entries["received"] = now
    learner.extend(entries, Lines(line_of(events[at], log.names, attributes[at]) for at in new))
    return _Counts(len(new), len(answers), otherwise, len(described))


def _match(learner: Learner, log: Log, has_clock: bool) -> Match:
    """Pairs places in the log with the numbers of stored events."""
    history, given = learner.history, list(map(Event._make, log.events.tolist()))
    if not history:
        return Match()
    by_row = history.find_all([event.row for event in given])
    for event in given:
        if (number := by_row.get(event.row)) is not None:
            stored = history.entry(number)
            if (stored.content, stored.kind) != (event.content, event.kind):
                raise Conflict(
                    f"the store already has row_id {id_of(event.row, log.names)!r} of learner "
                    f"{learner.id!r}, with other content. If the ids only count this file's rows, leave them "
                    "out with --column row="
                )
    return match(history, log.events, log.names, has_clock)


def _in_batches(store: Store, log: Log) -> Iterator[dict[str, Log]]:
    """Each learner's own log, by their id. A batch has few enough events, in the log and in the store."""
    numbers = {learner_id: number for number, learner_id in enumerate(log.learners)}
    sizes = dict(zip(log.learners, np.diff(log.offsets).tolist(), strict=True))
    for some in batched(log.learners, sizes.__getitem__, EVENTS_AT_ONCE):
        for ids in batches(store, some):
            yield {id_: learner_range(log, numbers[id_], numbers[id_] + 1) for id_ in ids}
