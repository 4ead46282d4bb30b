"""Stores that releases wrote open whole. The fixtures are simulated: never remake them."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from edformer.errors import Damaged, NewerFormat, Unavailable
from edformer.migrations.learners import converted_learner
from edformer.model.events import Event
from edformer.state.conversion import convert_all
from edformer.state.exporting import export_logs
from edformer.state.fields import with_checksum
from edformer.state.log import FORMAT_VERSION
from edformer.state.residents import Residents
from edformer.state.stores.urls import open_store
from tests.harness.commands import run
from tests.harness.histories import Watched, fill, harm, invented
from tests.harness.paths import FIXTURES


def copied(name, folder):
    return f"sqlite:///{shutil.copy(FIXTURES / name, folder / 'db')}"


def exported(url, path):
    run("export", "--store", url, "--out", path)
    return path.read_bytes()


def formats(store):
    return sorted(record.fields["h"][0] for record in store.read_whole(list(store.keys("u:"))))


def test_migrate_converts_everyone_changes_no_export_and_may_be_cut_short(
    released_url, tmp_path, monkeypatch
):
    before = exported(released_url, tmp_path / "out.csv")
    monkeypatch.setattr("edformer.state.directory.EVENTS_AT_ONCE", 1)
    with closing(open_store(released_url)) as store:
        watched, groups = Watched(store), store.read_whole(list(store.keys("g:")))

        def die(_):
            if FORMAT_VERSION in formats(store):
                raise Unavailable("killed")

        watched.before_write = die
        with pytest.raises(Unavailable):
            convert_all(watched, print)
        assert formats(store)[0] < formats(store)[1] == FORMAT_VERSION
        assert exported(released_url, tmp_path / "out.csv") == before
        for converted in 1, 0:
            assert f"Converted {converted} learners" in run("migrate", "--store", released_url).stderr
        assert {*store.read_whole(["u:7"])[0].fields} == {"h", "s0"}
        assert (store.read_whole(list(store.keys("g:"))), store.changed_since(1 << 50)) == (groups, [])
    assert exported(released_url, tmp_path / "out.csv") == before


def test_a_learner_is_converted_by_their_first_change_and_not_by_reading(released_url):
    with closing(open_store(released_url)) as store:
        before, [log] = formats(store), export_logs(store)
        assert formats(store) == before
        fill(store, "7", *invented(1, first_row=10**6))
        assert formats(store) == [before[0], FORMAT_VERSION]
        assert len(next(export_logs(store)).events) == len(log.events) + 1


def test_a_learner_of_format_3_keeps_the_times_spent_on_questions(tmp_path):
    """Question n took n seconds. Those from 50 to 199 are one container, whose beginning is sealed."""
    with (
        closing(open_store(copied("state-v3.sqlite", tmp_path))) as store,
        Residents(store).hold(["7"]) as [learner],
    ):
        history = learner.history
    assert history.as_next(Event(200, 1))[0].prior_elapsed == 124_500
    assert history.entries()["elapsed"].tolist() == [1000 * n for n in range(200)]
    assert history.events()["prior_elapsed"][1:].tolist() == [1000 * min(n, 49) for n in range(199)]
    assert list(history.names(range(200)).values()) == ["text"]


def test_a_store_of_todays_format_gives_its_recorded_export(tmp_path):
    """It has segments and appends, a late event, a correction, a removal and an erasure."""
    url = copied("state-v4.sqlite", tmp_path)
    assert exported(url, tmp_path / "out.csv") == (FIXTURES / "state-v4.csv").read_bytes()
    with closing(open_store(url)) as store:
        assert sorted(name[:2] for name, _ in store.changed_since(0)) == ["e:", "u:", "u:"]


def test_a_learner_in_a_newer_format_is_refused(released_url):
    with closing(open_store(released_url)) as store:
        harm(store, "u:7", "h", lambda head: with_checksum("h", b"\x05" + head[1:]))
        with pytest.raises(NewerFormat, match=r"format version 5.*upgrade EdFormer"):
            list(export_logs(store, on_damaged=print))


def fields_of(name):
    with closing(sqlite3.connect(f"file:{FIXTURES / name}?immutable=1", uri=True)) as file:
        return dict(file.execute("SELECT name, value FROM fields WHERE key = ?", (b"u:7",)))


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("change", [lambda value: value[:-3], lambda _: None], ids=["cut", "lost"])
def test_a_released_learner_whose_events_are_damaged_is_refused(version, change):
    fields = fields_of(f"state-v{version}.sqlite")
    for name in [name for name in fields if name[0] in "hc" or name in ("t", "t0", "t1")]:
        with pytest.raises(Damaged):
            converted_learner({**fields, name: change(fields[name])})


def test_format_1_is_refused_where_a_value_is_impossible():
    fields = fields_of("state-v1.sqlite")
    with pytest.raises(Damaged, match="impossible"):
        converted_learner({**fields, "t0": b"\x7f" * len(fields["t0"])})


def test_an_export_is_restored_whole_however_its_headers_are_spelt(store_url, tmp_path):
    header, rows = (whole := (FIXTURES / "state-v4.csv").read_bytes()).split(b"\n", 1)
    (tmp_path / "in.csv").write_bytes(header.replace(b"_", b" ").title() + b"\n" + rows)
    run("import", tmp_path / "in.csv", "--store", store_url)
    assert exported(store_url, tmp_path / "out.csv") == whole
