import multiprocessing
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from edformer.errors import EdFormerError, NewerFormat, Unavailable
from edformer.state.stores.sqlite.file import LOG_BYTES
from edformer.state.stores.sqlite.store import RESERVE
from edformer.state.stores.store import ABSENT, Found, Read, Write
from edformer.state.stores.urls import open_store

SPAWN = multiprocessing.get_context("spawn")
READS = [Read(f"u:{i}", ["x", "y"]) for i in range(10)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


def opened(path, timeout=30):
    return closing(open_store(f"sqlite:///{path}", timeout))


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def in_a_process(function, path):
    """The command that calls a function of this file."""
    code = f"import runpy; runpy.run_path({__file__!r})[{function.__name__!r}]({str(path)!r})"
    return [sys.executable, "-c", code]


@pytest.mark.parametrize("kind", ["text", "database"])
def test_a_file_that_is_not_ours_is_refused_and_left_alone(path, kind):
    if kind == "text":
        path.write_text("user_id,content_id\n" * 100)
    else:
        sql(path, "CREATE TABLE records (theirs)")
    before = path.read_bytes()
    with pytest.raises(EdFormerError, match=r"store\.db is not an EdFormer store"):
        opened(path)
    assert path.read_bytes() == before


def test_a_folder_or_a_path_in_no_folder_is_refused(tmp_path):
    for path, cause in (tmp_path, "it is a folder"), (tmp_path / "absent" / "a.db", "there is no folder"):
        with pytest.raises(EdFormerError, match=cause):
            opened(path)


def test_without_create_an_absent_or_empty_file_is_refused_and_nothing_is_made(path):
    def assert_refused(path, cause):
        before = {file: file.read_bytes() for file in folder.iterdir()}
        with pytest.raises(EdFormerError, match=cause) as caught:
            open_store(f"sqlite:///{path}", create=False)
        assert str(path) in str(caught.value)
        assert {file: file.read_bytes() for file in folder.iterdir()} == before

    folder = path.parent
    assert_refused(folder / "absent" / path.name, "there is no folder")
    assert_refused(path, "there is no such file")
    path.touch()
    assert_refused(path, "the file is empty")
    sql(path, "PRAGMA journal_mode = WAL")  # gives it a header, and no tables
    assert_refused(path, "the file is empty")
    with opened(path) as store:
        store.write([Write("a", ABSENT, b"1", {})])
    with closing(open_store(f"sqlite:///{path}", create=False)) as store:
        assert store.write([Write("a", b"1", b"2", {})]) == [True]


def test_a_newer_format_is_refused(path):
    with opened(path):
        sql(path, "PRAGMA user_version = 3")
    with pytest.raises(NewerFormat, match="format version 3"):
        opened(path)


def test_a_sqlite_that_is_too_old_is_refused_before_anything_is_made(path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(EdFormerError, match=r"needs SQLite 3\.32 or later, and this Python has 3\.31\.1"):
        opened(path)
    assert not path.exists()


@pytest.mark.parametrize(("before", "after"), [(None, 0o600), (0o644, 0o600), (0o660, 0o660)])
def test_the_files_are_for_their_owner_unless_shared_with_only_a_group(path, before, after):
    if before:
        open_store(f"sqlite:///{path}").close()
        path.chmod(before)
    with opened(path):
        assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [after] * 3


def test_a_damaged_file_is_unavailable(path):
    with opened(path) as store:
        store.write([Write("a", ABSENT, b"1", {})])
    path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 16_384)
    with pytest.raises(Unavailable, match="malformed"):
        opened(path)


def test_a_held_write_lock_times_out_writes_but_not_reads(path):
    write = Write("a", ABSENT, b"1", {})
    with opened(path, timeout=0.1) as store:
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(Unavailable, match="locked"):
                store.write([write])
            assert store.read([Read("a", ())]) == [Found(ABSENT, [])]
        assert store.write([write]) == [True]


def test_a_file_that_cannot_be_written_opens_is_not_ready_and_recovers(path):
    def set_write_version(version):  # SQLite only reads a file whose version it does not know, even for root
        with path.open("r+b") as file:
            file.seek(18)
            file.write(bytes([version]))

    with opened(path) as store:
        store.write([Write("a", ABSENT, b"1", {})])
    set_write_version(3)
    with opened(path) as store:
        assert store.read([Read("a", ())]) == [Found(b"1", [])]
        with pytest.raises(Unavailable, match="readonly"):
            store.ping()
        set_write_version(2)
        store.ping()
        assert store.write([Write("a", b"1", b"2", {})]) == [True]


def test_expired_records_are_deleted_as_writes_go_by(path):
    with opened(path) as store:
        store.write([Write(f"g:{i}", ABSENT, b"1", {"x": b"1"}, lifetime=0.01) for i in range(100)])
        time.sleep(0.02)
        for i in range(10):
            store.write([Write(f"u:{i}", ABSENT, b"1", {"x": b"1"})])
    assert sql(path, "SELECT count(*) FROM records UNION ALL SELECT count(*) FROM fields") == [(10,), (10,)]


def test_the_statements_of_a_call_do_not_grow_with_its_records(path, monkeypatch):
    statements = []

    class Counting(sqlite3.Connection):
        def execute(self, statement, *parameters):
            statements.append(statement)
            return super().execute(statement, *parameters)

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Counting))
    counts = []
    with opened(path) as store:
        for keys in ["a"], [f"u:{i}" for i in range(30)]:
            statements.clear()
            store.read([Read(key, ["x", "y"]) for key in keys])
            store.write([Write(key, ABSENT, b"1", {"x": b"1", "y": b"2"}) for key in keys])
            counts.append(len(statements))
    assert counts == [7, 7]


def test_the_log_is_copied_into_the_file_only_under_the_write_lock_and_stays_short(path, monkeypatch):
    """A commit at the start of a checkpoint is what corrupts a file in SQLite before 3.51.3."""
    locked, sizes = [], []

    class Rivalled(sqlite3.Connection):
        def execute(self, statement, *parameters):
            if "wal_checkpoint" in statement:
                with (
                    closing(connect(path, timeout=0)) as rival,
                    pytest.raises(sqlite3.OperationalError) as no,
                ):
                    rival.execute("BEGIN IMMEDIATE")
                locked.append(str(no.value))
            return super().execute(statement, *parameters)

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Rivalled))
    with opened(path) as store:
        for number in range(14):
            before = len(locked), path.stat().st_size
            store.write([Write(f"u:{number}", ABSENT, b"1", {"x": bytes(LOG_BYTES // 4)})])
            assert (len(locked) > before[0]) == (path.stat().st_size > before[1])
            sizes.append(Path(f"{path}-wal").stat().st_size)
    assert locked == ["database is locked"] * 3
    assert max(sizes) < 1.5 * LOG_BYTES


def open_new_files_together(folder, barrier, key):
    for number in range(15):
        barrier.wait(30)
        with opened(folder / f"{number}.db") as store:
            store.write([Write(key, ABSENT, b"1", {})])


def test_several_processes_can_make_one_file_at_once(tmp_path):
    with SPAWN.Manager() as shared, ProcessPoolExecutor(4, SPAWN) as processes:
        list(processes.map(open_new_files_together, [tmp_path] * 4, [shared.Barrier(4)] * 4, "abcd"))
    for number in range(15):
        with opened(tmp_path / f"{number}.db") as store:
            assert list(store.keys("")) == list("abcd")


def step(store, size):
    """Takes all records to the next version, with that version repeated in both fields."""
    old = store.read(READS[:1])[0].version
    new = b"%08d" % (int(old or 0) + 1)
    assert all(store.write([Write(read.key, old, new, dict.fromkeys("xy", new * size)) for read in READS]))
    return int(new)


def whole_version(store, size):
    found = store.read(READS)
    assert found == [Found(found[0].version, [found[0].version * size] * 2)] * len(READS)
    return int(found[0].version)


def write_until_killed(path):
    with opened(path) as store:
        while True:
            print(step(store, 2000), flush=True)


def test_a_killed_writer_loses_nothing_acknowledged_and_leaves_nothing_half_written(path):
    for delay in 0, 0.003, 0.011, 0.05:
        with subprocess.Popen(in_a_process(write_until_killed, path), stdout=subprocess.PIPE) as writer:
            output = writer.stdout.readline()
            time.sleep(delay)
            writer.kill()
            acknowledged = int((output + writer.stdout.read()).split()[-1])
        with opened(path) as store:
            assert whole_version(store, 2000) in (acknowledged, acknowledged + 1)
        assert sql(path, "PRAGMA integrity_check") == [("ok",)]


def outgrow_the_file_size_limit(path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with opened(path) as store:
        step(store, 10)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
        with pytest.raises(Unavailable):
            step(store, 10_000)
        assert whole_version(store, 10) == 1
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert step(store, 10_000) == whole_version(store, 10_000) == 2


def test_a_write_that_the_file_system_refuses_changes_nothing_and_works_later(path):
    subprocess.run(in_a_process(outgrow_the_file_size_limit, path), check=True)


def fill_the_disk(path):
    filler = Path(path).with_name("filler")
    with opened(path) as store:
        step(store, 10)
        with pytest.raises(Unavailable, match="database or disk is full"):
            step(store, RESERVE // 40)
        assert whole_version(store, 10) == 1
    with opened(path) as store:
        with pytest.raises(Unavailable, match="it is full"):  # noqa: PT012
            for i in count():
                store.write([Write(f"big:{i}", ABSENT, b"1", {"x": bytes(500_000)})])
        assert store.write([Write("big:0", b"1", ABSENT, {})]) == [True]
        store.purge([b"big:0"])
        assert step(store, 5) == 2
    with opened(path) as store:
        filler.write_bytes(bytes(shutil.disk_usage(filler.parent).free))
        with pytest.raises(Unavailable, match="database or disk is full"):
            step(store, 5)
        assert whole_version(store, 5) == 2
        filler.unlink()
        assert all(store.write([Write(key, b"1", ABSENT, {}) for key in store.keys("big:")]))
        assert step(store, 1000) == 3


def test_a_full_disk_refuses_growth_whole_still_erases_and_recovers(path):
    mount = f'mount -t tmpfs -o size={RESERVE + (8 << 20)} tmpfs "$0" && exec "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, path.parent]
    if not shutil.which("unshare") or subprocess.run([*on_a_small_disk, "true"], check=False).returncode:
        pytest.skip("a small disk needs Linux user namespaces")
    subprocess.run([*on_a_small_disk, *in_a_process(fill_the_disk, path)], check=True)
