"""The store interface, on every kind of store."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edformer.state.stores.store import ABSENT, Found, Read, Record, Write
from edformer.state.stores.urls import open_store
from tests.harness.redis import wait_until

pytestmark = pytest.mark.parametrize(
    "store_url", ["sqlite", "redis", "cluster", "sentinel", "valkey"], indirect=True
)

ODD_KEYS = ["", "{", "}", "{}", "{}}", "{a}", "a{b}c", "a*", "a?", "a[b]", "a\\", "a\\*", "ab", "a%", "a_"]
ODD_KEYS += ["a\0", "a\0b", "a b\r\n", "a'\"", "aé", "a\U0010ffff", "a\ud800", "A", "7", "07", "x" * 5000]


def view(store, key, *fields):
    (found,) = store.read([Read(key, fields)])
    return found.version, list(found.values)


def test_an_empty_store_answers_and_holds_nothing(store):
    store.ping()
    assert view(store, "a", "x", "y") == (ABSENT, [None, None])
    assert (store.read([]), store.write([]), list(store.keys(""))) == ([], [], [])


def test_a_write_sets_removes_and_keeps_fields(store):
    assert store.write([Write("a", ABSENT, b"1", {"kept": b"k", "set": b"old", "gone": b"g"})]) == [True]
    assert store.write([Write("a", b"1", b"2", {"set": b"", "gone": None, "never": None})]) == [True]
    assert view(store, "a", "set", "gone", "kept", "set") == (b"2", [b"", None, b"k", b""])
    assert view(store, "a") == (b"2", [])


def test_a_stale_write_fails_alone(store):
    store.write([Write("a", ABSENT, b"1", {"x": b"first"})])
    writes = [
        Write("a", ABSENT, b"2", {"x": b"second"}),
        Write("b", ABSENT, b"3", {}),
        Write("c", b"1", b"4", {}),
    ]
    assert store.write(writes) == [False, True, False]
    assert view(store, "a", "x") == (b"1", [b"first"])
    assert sorted(store.keys("")) == ["a", "b"]


def test_a_repeated_write_or_erasure_succeeds(store):
    for write in Write("a", ABSENT, b"1", {"x": b"1"}), Write("a", b"1", ABSENT, {}):
        assert store.write([write]) == store.write([write]) == [True]


def test_a_check_changes_nothing(store):
    store.write([Write("a", ABSENT, b"1", {"x": b"1"})])
    assert store.write([Write.check("a", b"1"), Write.check("b", ABSENT)]) == [True, True]
    assert store.write([Write.check("a", ABSENT), Write.check("b", b"1")]) == [False, False]
    assert store.read_whole(["a", "b"]) == [Record(b"1", {"x": b"1"}), Record(ABSENT, {})]
    assert list(store.keys("")) == ["a"]


def test_writes_that_go_together_are_applied_all_or_none(store, store_url):
    assert store.is_atomic == ("cluster" not in store_url)
    if store.is_atomic:
        writes = [Write("u:a", ABSENT, b"1", {"x": b"1"}, noted=("u:a", 5)), Write.check("b", b"1")]
        assert store.write(writes, together=True) == [False, False]
        assert (list(store.keys("")), store.changed_since(0)) == ([], [])
        store.write([Write("b", ABSENT, b"1", {})])
        assert store.write(writes, together=True) == [True, True]


def test_the_index_of_changes_has_each_names_latest_time_until_its_record_is_erased(store):
    later = 1 << 50
    store.write([Write(key, ABSENT, b"1", {}, noted=(key, later)) for key in ("u:a", "u:{\ud800", "u:c")])
    store.write([Write("u:a", b"1", b"2", {}, noted=("u:a", later + 9))])
    store.write([Write("u:a", b"2", b"3", {}, noted=("u:a", 1))])
    assert store.changed_since(later + 1) == [("u:a", later + 9)]
    store.write([Write("u:c", b"1", ABSENT, {}, noted=("e:1", later))])
    assert sorted(name for name, _ in store.changed_since(0)) == ["e:1", "u:a", "u:{\ud800"]
    assert len(list(store.keys(""))) == 2


def test_an_erased_record_comes_back_without_its_fields(store):
    store.write([Write("a", ABSENT, b"1", {"x": b"old"})])
    assert store.write([Write("a", b"0", ABSENT, {}), Write("a", b"1", ABSENT, {})]) == [False, True]
    assert list(store.keys("")) == []
    store.write([Write("a", ABSENT, b"2", {})])
    assert view(store, "a", "x") == (b"2", [None])


def test_versions_differ_in_their_last_bit(store):
    one, other = (str(2**63 + n).encode() for n in (0, 1))
    store.write([Write("a", ABSENT, one, {})])
    assert store.write([Write("a", other, b"2", {})]) == [False]


def test_any_text_is_a_key_and_a_prefix(store):
    assert all(store.write([Write(key, ABSENT, b"%d" % i, {}) for i, key in enumerate(ODD_KEYS)]))
    found = store.read([Read(key, ()) for key in ODD_KEYS])
    assert [int(record.version) for record in found] == list(range(len(ODD_KEYS)))
    for prefix in [*ODD_KEYS, "a", "a["]:
        assert sorted(store.keys(prefix)) == sorted(key for key in ODD_KEYS if key.startswith(prefix))


def test_ordered_keys_follow_their_bytes_from_any_prefix_and_key(store):
    keys = sorted((f"u:{key}" for key in ODD_KEYS), key=lambda key: key.encode("utf-8", "surrogatepass"))
    assert store.ordered_keys("u:", None, 100) == []
    assert all(
        store.write([Write(key, ABSENT, b"1", {}) for key in [*keys, "u:erased", "g:1", "v", "{ids}"]])
    )
    assert store.write([Write("u:erased", b"1", ABSENT, {}), Write("u:a", b"0", b"1", {})]) == [True, False]
    for at, key in enumerate(keys):
        assert store.ordered_keys(key, None, 100) == [other for other in keys if other.startswith(key)]
        assert store.ordered_keys("u:", key, 3) == keys[at + 1 : at + 4]
        assert store.ordered_keys("u:a", key, 100) == [one for one in keys[at + 1 :] if one.startswith("u:a")]


def test_a_call_may_name_many_fields_and_large_values(store):
    fields = {f"f{i}": b"%d" % i for i in range(20_000)} | {"large": bytes(range(256)) * 16_000}
    assert store.write([Write("a", ABSENT, b"1", fields)]) == [True]
    assert view(store, "a", *fields) == (b"1", list(fields.values()))
    assert store.write([Write("a", b"1", b"2", dict.fromkeys(fields) | {"f7": b"kept"})]) == [True]
    assert [value for value in view(store, "a", *fields)[1] if value] == [b"kept"]


def test_a_call_may_name_many_records(store):
    keys = [f"u:{i}" for i in range(4500)]
    assert store.write([Write(key, ABSENT, b"1", {"x": key.encode()}) for key in keys]) == [True] * len(keys)
    assert [found.values[0].decode() for found in store.read([Read(key, ["x"]) for key in keys])] == keys
    assert sorted(store.keys("u:")) == sorted(keys)


def test_a_record_expires_whole_and_a_later_write_keeps_or_renews_its_lifetime(store):
    first = [Write(key, ABSENT, b"1", {"x": b"old"}, lifetime=0.5) for key in ("renewed", "kept", "reborn")]
    store.write(first)
    later = [Write("renewed", b"1", b"2", {}, lifetime=600), Write("kept", b"1", b"2", {"y": b"new"})]
    later += [Write("reborn", b"1", ABSENT, {}), Write("reborn", ABSENT, b"2", {})]
    assert all(store.write(later))
    wait_until(lambda: view(store, "kept", "x", "y") == (ABSENT, [None, None]), "the record to expire", 5)
    time.sleep(0.05)
    assert store.read_whole(["kept"]) == [Record(ABSENT, {})]
    assert sorted(store.keys("")) == ["reborn", "renewed"]
    assert store.write([Write("kept", b"2", b"3", {}), Write("kept", ABSENT, b"4", {})]) == [False, True]
    assert view(store, "kept", "x", "y") == (b"4", [None, None])


def test_any_batches_of_writes_agree_with_a_dictionary(store):
    names, runs = ["x", "y", "z"], count()
    versions = st.sampled_from([ABSENT, b"\0", b"1"])
    fields = st.dictionaries(st.sampled_from(names), st.none() | st.binary(max_size=4))
    writes = st.builds(Write, st.sampled_from("ab"), versions, versions, fields, st.none(), st.none())

    @settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.lists(writes, min_size=1, max_size=6), min_size=2, max_size=4))
    def check(batches):
        run, records = next(runs), dict.fromkeys("ab", (ABSENT, {}))
        for batch in batches:
            expected = []
            for write in batch:
                version, values = records[write.key]
                expected.append(version in (write.expected, write.version))
                if version == write.expected != write.version:
                    records[write.key] = (write.version, values | write.fields if write.version else {})
            assert store.write([write._replace(key=f"{run}{write.key}") for write in batch]) == expected
            assert store.read([Read(f"{run}{key}", names) for key in records]) == [
                Found(version, [values.get(name) for name in names]) for version, values in records.values()
            ]
            assert store.read_whole([f"{run}{key}" for key in records]) == [
                Record(version, {name: value for name, value in values.items() if value is not None})
                for version, values in records.values()
            ]

    check()


def count_up(store, times):
    """Adds one to two fields that must always be equal."""
    while times:
        version, (x, y) = view(store, "counter", "x", "y")
        assert x == y
        value = b"%d" % (int(x or 0) + 1)
        times -= store.write([Write("counter", version, os.urandom(8), {"x": value, "y": value})])[0]


def count_up_in_threads(url):
    with closing(open_store(url, timeout=30)) as store, ThreadPoolExecutor(3) as threads:
        list(threads.map(count_up, [store] * 3, [25] * 3))


def test_racing_processes_and_threads_lose_no_update(store_url, store):
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as processes:
        list(processes.map(count_up_in_threads, [store_url] * 3))
    assert view(store, "counter", "x")[1] == [b"225"]
