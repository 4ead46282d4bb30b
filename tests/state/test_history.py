"""A history's order and derived times, against the plain reference."""

import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from edformer.model.blocks import prior_elapsed
from edformer.model.events import NO_TIME, Event, blank_details
from edformer.state.entries import ENTRY, PACKED, Entry, entries_of
from edformer.state.history import History
from edformer.state.lines import Lines
from tests.harness import reference

QUICK = settings(max_examples=300, derandomize=True, deadline=None, database=None)
ROW = st.fixed_dictionaries(
    {
        "content_id": st.just(1),
        "timestamp": st.none() | st.integers(0, 9),
        "task_container_id": st.none() | st.integers(1, 3),
        "content_type_id": st.sampled_from([0, 0, 0, 1]),
        "elapsed_time": st.sampled_from([None, 0.0, 2000.0, 777.7]),
        "prior_question_elapsed_time": st.sampled_from([None, None, None, 50.0]),
    }
)
ROWS = st.lists(ROW, min_size=1, max_size=14).map(
    lambda rows: [row | {"row_id": n} for n, row in enumerate(rows)]
)


def entry_of(row):
    [event] = reference.as_events([row]).tolist()
    spent = row.get("elapsed_time")
    entry = Entry.of(Event(*event), row["row_id"], 0)
    return entry if spent is None or entry.kind else entry._replace(elapsed=spent)


def one_by_one(rows):
    history = History()
    for row in rows:
        history.put(entry_of(row), b"")
        history.settle()
    return history


def timed(*times, containers=()):
    ids = [*containers, *[None] * len(times)]
    return [
        {"row_id": n, "content_id": 1, "timestamp": time, "task_container_id": ids[n]}
        for n, time in enumerate(times)
    ]


def test_an_entry_has_the_same_bytes_in_both_of_its_forms():
    entry = Entry(1, 2, 3, 4, 5.0, 1, -1, 6, 0, 7, 0.5, 8, 9.0, 0.25, b"version", True)
    assert PACKED.pack(*entry) == np.array([entry], ENTRY).tobytes()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (timed(30, 10, 20), [1, 2, 0]),
        (timed(20, 10, 20, 10), [1, 3, 0, 2]),
        (timed(None, 30, None, 10, None), [0, 3, 4, 1, 2]),
        (timed(10, 30, 20, containers=[5, 5]), [0, 1, 2]),
        (timed(20, 30, 10, containers=[None, 5, 5]), [2, 1, 0]),
        (timed(10, 40, 10, containers=[5, 6, 5]), [0, 2, 1]),
    ],
    ids=["times", "equal times", "no times", "inside a container", "a late container", "a late piece"],
)
def test_events_stand_in_the_order_of_their_times_and_containers_stay_whole(rows, expected):
    assert one_by_one(rows).events()["row"].tolist() == expected


@QUICK
@given(ROWS, st.data())
def test_however_arrivals_are_batched_the_history_is_the_reference_and_says_what_changed(rows, data):
    history = History()
    while (known := len(history)) < len(rows):
        before, some = history.events(), rows[known : known + data.draw(st.integers(1, 4))]
        if data.draw(st.booleans()):
            history.extend(np.array(list(map(entry_of, some)), ENTRY), Lines([b""] * len(some)))
        else:
            for row in some:
                history.put(entry_of(row), b"")
        if known and data.draw(st.booleans()):  # a time spent comes late
            number = data.draw(st.integers(0, known - 1))
            rows[number]["elapsed_time"] = 123.0
            history.put(entry_of(rows[number]), b"")
        first, _ = history.settle()
        expected = reference.as_events(reference.in_order(rows[: len(history)]))
        assert history.events().tobytes() == expected.tobytes()
        assert before[:first].tobytes() == expected[:first].tobytes()


@QUICK
@given(ROWS)
@example(timed(10, 30, 20, None, 25, containers=[5, 5]))
def test_a_history_that_arrives_again_in_its_own_order_keeps_it(rows):
    ordered = [row | {"row_id": n} for n, row in enumerate(reference.in_order(rows))]
    assert one_by_one(ordered).events()["row"].tolist() == list(range(len(rows)))


@QUICK
@given(ROWS, st.none() | st.integers(0, 10))
def test_a_candidate_has_the_place_and_the_derived_time_that_it_would_be_recorded_with(rows, time):
    asked = {"row_id": len(rows), "content_id": 1, "timestamp": time}
    ordered = [*reference.in_order(rows), asked] if time is None else reference.in_order([*rows, asked])
    expected = reference.as_events(ordered[: ordered.index(asked) + 1])
    history = one_by_one(rows)
    event, earlier = history.as_next(Event(len(rows), 1, time=NO_TIME if time is None else time))
    assert (history.events() if earlier is None else earlier)["row"].tolist() == expected["row"][:-1].tolist()
    np.testing.assert_equal(np.float32(event.prior_elapsed), expected["prior_elapsed"][-1])


@QUICK
@given(ROWS)
def test_derived_times_are_those_that_a_logs_reader_gives(rows):
    history = one_by_one([row | {"prior_question_elapsed_time": None} for row in rows])
    events, spent = history.events(), history.entries()["elapsed"]
    np.testing.assert_array_equal(
        events["prior_elapsed"], prior_elapsed(events, np.array([0, len(rows)]), spent)
    )


def test_an_answer_changes_no_token_of_its_own_container():
    history = one_by_one(timed(1, 1, 1, 2, containers=[5, 5, 5]))
    history.put(history.entry(0)._replace(outcome=1), b"")
    assert history.settle() == (0, 3)


def test_rows_are_found_whole_and_not_across_two_codes():
    events = np.array([Event(row, 1) for row in [1 << 56, 0, 1 << 32, 7]], reference.EVENT)
    history = History()
    history.extend(entries_of(events, blank_details(events)), Lines([b""] * 4))
    assert history.find_all([1, 1 << 32, 1 << 56, 100]) == {1 << 56: 0, 1 << 32: 2}
    assert [history.find(row) for row in (1, 1 << 32, 1 << 56)] == [None, 2, 0]
    assert math.isnan(history.entry(3).served)
