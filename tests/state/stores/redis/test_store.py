"""What each kind of Redis deployment does when it is down, frozen, full or has forgotten its scripts."""

import os
from contextlib import ExitStack, closing
from functools import partial

import pytest

from edformer.errors import Unavailable
from edformer.state.stores.store import ABSENT, Found, Read, Write
from edformer.state.stores.urls import open_store
from tests.harness.redis import Cluster, Options, Redis, Sentinel

KEYS = [f"u:{i}" for i in range(30)]
READS = [Read(key, ["x"]) for key in KEYS]
WRITES = [Write(key, ABSENT, b"1", {"x": key.encode()}) for key in KEYS]
WRITTEN = [Found(b"1", [key.encode()]) for key in KEYS]
KINDS = {"redis": Redis, "cluster": Cluster, "sentinel": partial(Sentinel, down_after_ms=60_000)}


@pytest.fixture(scope="module", params=KINDS)
def deployment(request):
    with KINDS[request.param](Options(persistent=True)) as started:
        yield started


@pytest.fixture
def primaries(deployment):
    nodes = [node for node in deployment.nodes if node.info()["role"] == "master"]
    for node in nodes:
        node.call("FLUSHALL")
    return nodes


@pytest.fixture
def store(deployment, primaries):
    with closing(open_store(deployment.url)) as opened:
        yield opened


def test_a_call_is_one_round_trip_however_many_records_it_names(deployment, store, primaries, request):
    if len(primaries) < len(deployment.nodes):  # waiting for a replica would add a trip, and its replies
        request.addfinalizer((store := open_store(f"{deployment.url}?wait_replicas=0")).close)

    def server_reads(call, items):
        before = [node.info()["total_reads_processed"] for node in primaries]
        call(items)
        return max(n.info()["total_reads_processed"] - b for n, b in zip(primaries, before, strict=True))

    store.write([write._replace(key=f"warm {write.key}") for write in WRITES])
    # Asking for the count is a read too, as are the sentinels' pings; one a record would be 10 or more.
    assert min(server_reads(store.write, WRITES) for _ in range(5)) <= 3
    assert min(server_reads(store.read, READS) for _ in range(5)) <= 3


def test_writes_go_on_after_the_scripts_are_flushed(store, primaries):
    assert all(store.write(WRITES[:15]))
    primaries[0].call("SCRIPT", "FLUSH")
    assert store.write([*WRITES[15:], Write("u:0", ABSENT, b"2", {})]) == [True] * 15 + [False]
    assert store.read(READS) == WRITTEN


def test_prefixes_with_glob_characters_or_braces_keep_stores_apart_and_spread(deployment, primaries):
    prefixes = ["{a}", "{a}}", "{", "*", "?", "[ab]", "a", "\\"]
    for number, prefix in enumerate(prefixes):
        for node in primaries:
            node.call("CONFIG", "RESETSTAT")
        with closing(open_store(f"{deployment.url}?prefix={prefix}")) as store:
            assert all(store.write([Write(f"u{{{number}}}{i}", ABSENT, b"1", {}) for i in range(30)]))
        assert all("cmdstat_hset" in node.client.info("commandstats") for node in primaries)
    for number, prefix in enumerate(prefixes):
        with closing(open_store(f"{deployment.url}?prefix={prefix}")) as store:
            assert sorted(store.keys("u")) == sorted(f"u{{{number}}}{i}" for i in range(30))


def test_a_full_server_refuses_growth_whole_still_erases_and_recovers(store, primaries):
    store.write(WRITES)
    with ExitStack() as full:
        for node in primaries:
            node.call("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "noeviction")
            node.call("SCRIPT", "FLUSH")
            full.callback(node.call, "CONFIG", "SET", "maxmemory", 0)
        growing = [Write(key, b"1", b"2", {"x": None, "y": b"a longer value"}) for key in KEYS]
        for writes in growing, [Write("new", ABSENT, b"1", {})]:
            with pytest.raises(Unavailable, match="it is full"):
                store.write(writes)
        store.ping()
        assert all(store.write([Write.check("u:0", b"1"), Write.check("new", ABSENT)]))
        assert store.read(READS) == WRITTEN
        assert all(store.write([Write("u:0", b"1", ABSENT, {}, noted=("erased", 5))]))
        assert all(store.write([Write("u:1", b"1", b"2", {"x": b"-"})]))
        assert ("erased", 5) in store.changed_since(0)
        assert store.read(READS[:2]) == [Found(ABSENT, [None]), Found(b"2", [b"-"])]
    assert all(store.write(growing[2:]))


def test_a_ping_notices_any_one_primary_that_refuses_writes(store, primaries):
    for node in primaries:
        node.call("CONFIG", "SET", "min-replicas-to-write", 2)
        try:
            with pytest.raises(Unavailable, match="NOREPLICAS"):
                store.ping()
        finally:
            node.call("CONFIG", "SET", "min-replicas-to-write", 0)
        store.ping()


def test_a_frozen_server_times_out_and_its_late_replies_reach_nobody(deployment, primaries, store):
    store.write(WRITES)
    for node in primaries:
        with closing(open_store(deployment.url, timeout=0.6)) as hasty:
            hasty.ping()
            node.freeze()
            try:
                with pytest.raises(Unavailable, match="Timeout"):
                    hasty.read(READS)
            finally:
                node.thaw()
            assert hasty.read(READS[::-1]) == WRITTEN[::-1]


def test_a_key_that_another_program_owns_is_left_alone(shared_redis):
    prefix = os.urandom(4).hex()
    shared_redis.call("SET", f"{prefix}a", "theirs")
    with closing(open_store(f"{shared_redis.url}?prefix={prefix}")) as store:
        with pytest.raises(Unavailable, match="WRONGTYPE"):
            store.write([Write("a", ABSENT, b"1", {}), Write("b", ABSENT, b"1", {})])
        assert store.write([Write("b", ABSENT, b"1", {})]) == [True]
    assert shared_redis.call("GET", f"{prefix}a") == b"theirs"


def test_a_killed_deployment_is_unavailable_and_comes_back_with_every_write(deployment, store):
    store.write(WRITES)
    deployment.kill()
    with closing(open_store(deployment.url)) as opened_while_down:
        for each in store, opened_while_down:
            for call, *arguments in (each.read, READS), (each.write, WRITES), (each.keys, ""), (each.ping,):
                with pytest.raises(Unavailable, match=r"Redis at 127\.0\.0\.1"):
                    call(*arguments)
        deployment.restart()
        for each in store, opened_while_down:
            assert each.read(READS) == WRITTEN
            assert all(each.write(WRITES))
