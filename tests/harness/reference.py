"""The rules of a history, on plain lists of dictionaries and with none of the product's code for them."""

import math
from itertools import groupby

import numpy as np

from edformer.model.events import EVENT, NO_TIME, Event
from edformer.model.ids import NO_ID, code_of


def containers(rows):
    """Runs of rows with one container id. A row without one is a run of its own."""
    runs = []
    for id_, group in groupby(rows, lambda row: row.get("task_container_id")):
        run = list(group)
        runs += [[row] for row in run] if id_ is None else [run]
    return runs


def _sorted_with_carry(items, time_of):
    keyed, last = [], -math.inf
    for item in items:
        last = last if time_of(item) is None else time_of(item)
        keyed.append((last, item))
    return [item for _, item in sorted(keyed, key=lambda pair: pair[0])]


def in_order(arrived):
    def earliest(run):
        return min((row["timestamp"] for row in run if row.get("timestamp") is not None), default=None)

    rows = [row for run in _sorted_with_carry(containers(arrived), earliest) for row in run]
    return [
        row for run in containers(rows) for row in _sorted_with_carry(run, lambda row: row.get("timestamp"))
    ]


def as_events(rows):
    """The events of rows that are in order, with each container's mean time passed on to the next."""
    events, previous = [], math.nan
    for run in containers(rows):
        for row in run:
            own, kind = row.get("prior_question_elapsed_time"), row.get("content_type_id", 0)
            events.append(
                Event(
                    code_of(row["row_id"]),
                    code_of(row["content_id"]),
                    NO_ID if row.get("task_container_id") is None else code_of(row["task_container_id"]),
                    NO_TIME if row.get("timestamp") is None else row["timestamp"],
                    own if own is not None else math.nan if kind else previous,
                    kind,
                    row.get("answered_correctly", -1),
                    row.get("user_answer", -1),
                )
            )
        if questions := [row for row in run if not row.get("content_type_id")]:
            spent = [row["elapsed_time"] for row in questions if row.get("elapsed_time") is not None]
            previous = sum(spent) / len(spent) if spent else math.nan
    return np.array(events, EVENT)
