"""Learners in memory, their logs and their snapshots, on real stores."""

import gc
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edformer.errors import Damaged, Unavailable
from edformer.model.events import Event, Log
from edformer.state import snapshot
from edformer.state.directory import list_learners
from edformer.state.entries import Entry
from edformer.state.exporting import excerpts
from edformer.state.importing import import_log
from edformer.state.log import MOST_APPENDS
from edformer.state.pool import Pool
from edformer.state.removal import erase_learner, remove_event
from edformer.state.residents import Residents
from edformer.state.stores.store import Write
from tests.harness.histories import Watched, fill, harm, invented

on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


@pytest.fixture
def watched(store):
    return Watched(store)


@pytest.fixture
def worker(watched, featuriser):
    return Residents(watched, featuriser, pool=Pool(budget=1 << 24))


def add(residents, row, learner_id="7", **more):
    def put(learner):
        learner.put(
            Entry.of(Event(row, row % 60, **{"time": row * 9000, **more}), len(learner.history), 1), b""
        )

    residents.change([learner_id], put)


def view(residents, learner_id="7"):
    """All that is known of the learner, and the token of their last event."""
    with residents.hold([learner_id]) as [learner]:
        history, size = learner.checked().history, len(learner.history)
        return (
            history.entries().tobytes(),
            list(history.lines),
            size and learner.scan.tokens(size - 1, size).tobytes(),
        )


def test_a_resident_is_what_the_store_has_after_every_write_and_each_write_is_small(
    worker, watched, featuriser
):
    fill(watched, "7", *invented(2000))
    written = []
    watched.before_write = lambda writes: written.append(
        sum(map(len, filter(None, writes[0].fields.values())))
    )
    for row in range(2000, 2000 + 2 * MOST_APPENDS + 5):
        add(worker, row, outcome=row % 2)
        if row % 16 == 0:
            assert view(worker) == view(Residents(watched, featuriser))
    assert np.median(written) < 200
    assert len(watched.store.read_whole(["u:7"])[0].fields) < 10


def test_a_resident_takes_one_read_of_a_few_bytes_and_catches_up_by_what_was_appended(worker, watched, store):
    fill(store, "7", *invented(2000))
    view(worker)
    watched.reset()
    view(worker)
    assert (watched.calls, watched.bytes < 100) == (["read"], True)
    for row in 2000, 2001:
        add(Residents(store), row)
    watched.reset()
    view(worker)
    assert (watched.calls, watched.bytes < 300) == (["read", "read"], True)


def erase_and_refill(store):
    erase_learner(store, "7")
    fill(store, "7", *invented(300, seed=1))


def correct_the_first(store):
    Residents(store).change(
        ["7"], lambda one: one.put(one.history.entry(0)._replace(outcome=0, option=3), b"")
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda store: add(Residents(store), 300),
        lambda store: add(Residents(store), 300, time=5, outcome=1),
        lambda store: fill(store, "7", *invented(200, first_row=300)),
        lambda store: remove_event(store, Residents(store), "7", 290),
        lambda store: erase_learner(store, "7"),
        erase_and_refill,
        correct_the_first,
    ],
    ids=["an event", "a late event", "a segment", "a removal", "an erasure", "a new life", "a correction"],
)
def test_what_another_worker_does_is_never_missed(worker, store, featuriser, change):
    fill(store, "7", *invented(300))
    before = view(worker)
    change(store)
    assert view(worker) == view(Residents(store, featuriser)) != before


def test_a_log_that_went_back_and_then_another_way_is_not_taken_for_a_continuation(worker, store, featuriser):
    add(worker, 0)
    [(_, earlier)] = store.read_whole(["u:7"])
    add(worker, 1)
    [(version, _)] = store.read_whole(["u:7"])
    store.write([Write("u:7", version, b"restored", earlier | {"1": None})])  # as a failover can leave it
    for row in 2, 3:
        add(Residents(store), row)
    assert view(worker) == view(Residents(store, featuriser))


def test_a_change_that_was_never_written_is_forgotten(worker, watched, featuriser):
    fill(watched, "7", *invented(300))
    before = view(worker)

    def fail(_):
        raise Unavailable("the store is down")

    watched.before_write = fail
    with pytest.raises(Unavailable):
        add(worker, 300, time=5, outcome=1)
    with worker.hold(["7"], trusting=True) as [learner]:
        assert len(learner.history) == 300
    assert view(worker) == before


def test_an_event_that_is_marked_as_removed_is_gone_and_any_writer_finishes_the_removal(worker, store):
    fill(store, "7", *invented(100))
    view(worker)
    Residents(store).change(["7"], lambda learner: learner.remove(7))  # and then its worker dies
    assert list_learners(store, "", 9, None)[0][0].events == len(view(worker)[1]) == 99
    add(worker, 100)
    [(_, fields)] = store.read_whole(["u:7"])
    assert (sorted(fields), b"".join(view(worker)[1]).count(b"row")) == (["h", "s0"], 1)


def test_a_change_that_never_wins_ends_as_unavailable(worker, watched, store):
    rows = iter(range(1, 1000))
    watched.before_write = lambda _: add(Residents(store), next(rows))
    with pytest.raises(Unavailable, match="keep changing"):
        add(worker, 0)


@on_sqlite
@pytest.mark.parametrize("how", ["cut", "flipped", "gone", "swapped"])
def test_damage_to_the_log_is_refused_and_a_damaged_snapshot_is_not_used(store, featuriser, how):
    for first in 0, 500:
        fill(store, "7", *invented(500, first_row=first), featuriser)
    for row in 1000, 1001:
        add(Residents(store), row)
    sound, [(_, fields)] = view(Residents(store, featuriser)), store.read_whole(["u:7"])
    assert sorted(fields) == ["0", "1", "h", "s0", "s1", "z"]
    for name, value in fields.items():
        other = fields["s0" if name == "s1" else "0" if name == "1" else "s1" if name == "s0" else "1"]
        harmed = {
            "cut": value[:-1],
            "flipped": value[:20] + bytes([value[20] ^ 1]) + value[21:],
            "swapped": other,
        }
        harm(store, "u:7", name, lambda _, harmed=harmed: harmed.get(how))
        if name == snapshot.FIELD:
            assert view(Residents(store, featuriser)) == sound
        else:
            with pytest.raises(Damaged):
                view(Residents(store, featuriser))
        harm(store, "u:7", name, lambda _, value=value: value)


@on_sqlite
def test_a_snapshot_is_used_only_by_its_own_featuriser_and_while_its_events_stand(store, featuriser_with):
    def counted_and_right(featuriser):
        with Residents(store, featuriser).hold(["7"]) as [learner]:
            counted, events = learner.scan.base.counted, learner.history.events()
            token = learner.scan.tokens(len(events) - 1, len(events))
        return counted > 0, np.array_equal(token, featuriser.history_tokens(events)[-1:])

    fill(store, "7", *invented(1000), featuriser_with(0))
    assert counted_and_right(featuriser_with(0)) == (True, True)
    assert counted_and_right(featuriser_with(1)) == (False, True)
    correct_the_first(store)
    assert counted_and_right(featuriser_with(0)) == (False, True)


def test_a_sweep_drops_only_those_who_were_erased_or_lost_an_event(worker, watched, store):
    for learner_id in "abcd":
        fill(store, learner_id, *invented(10))
        view(worker, learner_id)
    erase_learner(store, "a")
    remove_event(store, Residents(store), "b", 3)
    add(Residents(store), 10, "c")
    worker.sweep()
    assert list(worker.pool.heads()) == ["c", "d"]


@on_sqlite
@pytest.mark.parametrize("events", [1, 300, 5000])
def test_residents_stay_within_their_budget_and_the_latest_stay(store, featuriser, events):
    budget, count = 2 << 20, 20_000 // (100 + events) + 4
    own, names = invented(events)
    ids = [f"{number:256}" for number in range(count)]
    list(import_log(store, Log(ids, np.arange(count + 1) * events, np.tile(own, count), names), None))
    view(Residents(store, featuriser), ids[0])
    residents = Residents(store, featuriser, pool=Pool(budget=budget))
    tracemalloc.start()
    for learner_id in ids:
        view(residents, learner_id)
    gc.collect()
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert list(residents.pool.heads()) == ids[-len(residents.pool.heads()) :] != ids
    assert budget / 3 < used <= budget


@on_sqlite
def test_an_export_holds_a_bounded_number_of_events(store):
    for number in range(12):
        fill(store, str(number), *invented(9000))
    assert [len(part.log.events) for part in excerpts(store)] == [27_000] * 4


@on_sqlite
def test_threads_get_a_learner_one_at_a_time_and_in_the_order_in_which_they_asked(worker):
    order, release = [], threading.Event()

    def use(name, ids):
        with worker.hold(ids):
            order.append(name)
            release.wait()

    with ThreadPoolExecutor(4) as pool:
        for number, asked in enumerate([["a"], ["a", "b"], ["b"], ["c"]]):
            pool.submit(use, number, asked)
            while len(worker.pool._claims) <= number:
                time.sleep(0.001)
        while len(order) < 2:
            time.sleep(0.001)
        meanwhile = sorted(order)
        release.set()
    assert (meanwhile, order[2:]) == ([0, 3], [1, 2])
