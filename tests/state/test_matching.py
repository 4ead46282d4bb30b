"""`import` leaves each event once, whatever ids it came with before."""

from contextlib import closing
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edformer import Client, EdFormerError
from edformer.state.exporting import export_logs
from edformer.state.importing import import_log, logs_to_import, plan_import
from edformer.state.stores.urls import open_store
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.source import open_log
from tests.harness.commands import run

QUICK = settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
START, COLUMNS = 1_700_000_000_123, ["row_id", "user_id", "content_id", "timestamp", "answered_correctly"]
# Few questions and learners, so that most answers are repeats. Two questions may share a time.
answers = st.lists(
    st.tuples(st.sampled_from("ab"), st.integers(1, 3), st.integers(0, 12), st.integers(0, 1)),
    min_size=1,
    max_size=25,
    unique_by=lambda answer: answer[:3],
)


def numbered(answers):
    return [
        (number, learner, question, START + 7001 * tick, outcome)
        for number, (learner, question, tick, outcome) in enumerate(answers)
    ]


def saved(path, rows, without=()):
    kept = [at for at, name in enumerate(COLUMNS) if name not in without]
    path.write_text("".join(",".join(str(row[at]) for at in kept) + "\n" for row in [COLUMNS, *rows]))
    return path


def imported(store, path, lookalikes=None):
    dataset = open_log(path, options=ReadOptions(keep_copies=True, file_order=True))
    plan = plan_import(store, dataset, lookalikes)
    for log in logs_to_import(dataset):
        list(import_log(store, log, None, plan))


def stored(store, fields=("content", "time", "outcome")):
    return [
        (learner, *event)
        for log in export_logs(store)
        for number, learner in enumerate(log.learners)
        for event in log.history(number)[list(fields)].tolist()
    ]


@QUICK
@given(answers.map(numbered), st.data())
def test_overlapping_imports_in_any_order_leave_each_event_once(tmp_path, rows, data):
    """Each file has any of the rows, in any order, with or without their ids."""
    files = st.tuples(st.lists(st.sampled_from(rows), min_size=1, unique=True), st.booleans())
    pieces = data.draw(st.lists(files, min_size=2, max_size=4))
    with TemporaryDirectory() as folder, closing(open_store(f"sqlite:///{folder}/db")) as store:
        for some, with_ids in pieces:
            imported(store, saved(tmp_path / "log.csv", some, () if with_ids else ["row_id"]))
        assert sorted(stored(store)) == sorted({row[1:] for some, _ in pieces for row in some})


@QUICK
@given(answers.map(numbered), st.lists(st.integers(1, 25), min_size=2, max_size=4))
def test_a_growing_log_without_times_or_ids_is_never_doubled(tmp_path, rows, sizes):
    with TemporaryDirectory() as folder, closing(open_store(f"sqlite:///{folder}/db")) as store:
        for size in sizes:
            path, before = saved(tmp_path / "log.csv", rows[:size], ["row_id", "timestamp"]), stored(store)
            try:
                imported(store, path)
            except EdFormerError:
                assert stored(store) == before
                imported(store, path, "skip")
        expected = sorted(((row[1], row[2], row[4]) for row in rows[: max(sizes)]), key=lambda row: row[0])
        assert stored(store, ["content", "outcome"]) == expected


def many(count):
    return [(n, n % 20, n * n % 31, START + 9000 * n, n * n % 7 % 2) for n in range(count)]


@pytest.mark.parametrize("without", [["row_id"], ["row_id", "timestamp"]], ids=["times", "no times"])
def test_the_same_rows_with_more_or_sorted_otherwise_add_only_what_is_new(store_url, tmp_path, without):
    def said(rows):
        return run("import", saved(tmp_path / "log.csv", rows, without), "--store", store_url).stderr

    said(many(1000))
    assert said(many(1500)).endswith("Added 500 events; 1,000 were already there.\n")
    assert "Added 0 events" in said(sorted(many(1500), key=lambda row: row[2]))


def test_events_that_a_service_recorded_or_a_release_imported_are_known(serve, store, store_url, tmp_path):
    rows = many(300)
    with Client(str(serve(store_url).base_url)) as client:
        events = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
        # The release named a row by its log's digest and its place.
        client.events([one | {"row_id": f"5f0c1b9d22ae-{n}"} for n, one in enumerate(events[:100])])
        client.events([one | {"row_id": None} for one in events[100:150]])
        client.events(events[150:200])
        client.predict([one | {"row_id": None, "answered_correctly": None} for one in events[200:220]])
    said = run("import", saved(tmp_path / "log.csv", rows, ["row_id"]), "--store", store_url).stderr
    assert "Gave 20 pending questions their outcomes" in said
    assert sorted(stored(store)) == sorted((str(row[1]), *row[2:]) for row in rows)


@pytest.mark.parametrize(("flag", "events"), [("skip", 4), ("add", 5)])
def test_what_cannot_be_decided_stops_until_a_flag_settles_it(store, store_url, tmp_path, flag, events):
    def import_questions(questions, *flags):
        path = saved(tmp_path / "log.csv", [(0, 7, one, 0, 1) for one in questions], ["row_id", "timestamp"])
        run("import", path, "--store", store_url, *flags)

    import_questions([1, 2])
    with pytest.raises(EdFormerError, match=r"learner '7' on question 2.*lookalikes skip.*lookalikes add"):
        import_questions([2, 3, 4])
    assert len(stored(store)) == 2
    for _ in range(2):
        import_questions([2, 3, 4], "--lookalikes", flag)
        assert len(stored(store)) == events


CLOCKS = {
    "dates": lambda time: time // 86_400_000 * 86_400_000,
    "minutes": lambda time: time // 60_000 * 60_000,
    "rounded": lambda time: round(time, -3),
    "late": lambda time: time + 37 + time % 900,
    "another zone": lambda time: time - 19_800_000,
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("stored_so", [False, True], ids=["given so", "stored so"])
def test_the_same_answers_by_another_clock_are_lookalikes(tmp_path, clock, stored_so):
    rows = [(n, n % 2, n // 2 % 40, START + 4_000_377 * n, n * n % 7 % 2) for n in range(200)]
    versions = [rows, [(*row[:3], CLOCKS[clock](row[3]), row[4]) for row in rows]][:: -1 if stored_so else 1]
    with closing(open_store(f"sqlite:///{tmp_path}/db")) as store:
        imported(store, saved(tmp_path / "log.csv", versions[0][:140], ["row_id"]))
        path = saved(tmp_path / "log.csv", versions[1][60:], ["row_id"])
        with pytest.raises(EdFormerError, match="look like stored events"):
            imported(store, path)
        imported(store, path, "skip")
        assert sorted(stored(store, ["content", "outcome"])) == sorted(
            (str(b), c, e) for _, b, c, _, e in rows
        )


@pytest.mark.parametrize("grain", [1, 1000])
def test_a_drill_that_is_imported_piece_by_piece_has_no_lookalikes(tmp_path, grain):
    random = np.random.default_rng(0)
    times = (START + np.cumsum(random.integers(3000, 20_000, 3000))) // grain * grain
    rows = [(0, 7, n % 10, time, int(random.random() < 0.9)) for n, time in enumerate(times)]
    with closing(open_store(f"sqlite:///{tmp_path}/db")) as store:
        for start in range(0, 3000, 250):
            imported(store, saved(tmp_path / "log.csv", rows[start : start + 250], ["row_id"]))
        assert len(stored(store)) == 3000


def test_events_older_than_a_learners_last_take_their_places_by_time(store, tmp_path):
    for rows in many(100)[40:80], many(100)[60:], many(100):
        imported(store, saved(tmp_path / "log.csv", rows))
    assert stored(store) == sorted(((str(row[1]), *row[2:]) for row in many(100)), key=lambda row: row[0])
