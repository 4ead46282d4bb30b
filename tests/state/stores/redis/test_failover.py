"""One address that moves to a new primary, and what waiting for replicas saves. On Redis and on Valkey."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from uuid import uuid4

import pytest

from edformer.errors import Unavailable
from edformer.state.stores.store import ABSENT, Read, Write
from edformer.state.stores.urls import open_store
from tests.harness.managed import Managed
from tests.harness.redis import Cluster, Options, Redis, wait_until

KEYS = [f"u:{number}" for number in range(30)]
TOO_FEW = "only 0 of the 1 replicas"


@pytest.fixture(scope="module", params=["redis-server", "valkey-server"])
def managed(request, tool):
    tool(request.param)
    with Managed(Options(persistent=True, server=request.param)) as started:
        yield started


@pytest.fixture
def opened():
    """Opens stores that share a new prefix."""
    prefix = uuid4().hex[:8]
    with ExitStack() as stack:
        yield lambda deployment, options="", timeout=5: stack.enter_context(
            closing(open_store(f"{deployment.url}?prefix={prefix}&{options}", timeout))
        )


def advance(store, old, new, keys=KEYS):
    return store.write([Write(key, old, new, {"x": new}) for key in keys])


def versions(store, keys=KEYS):
    return {found.version for found in store.read([Read(key, ()) for key in keys])}


def calls(node, command):
    return node.call("INFO", "commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)


def has_waitaof(node):
    return not node.info()["redis_version"].startswith("7.0.")


@contextmanager
def broken_link(deployment):
    primary, replica = deployment.pairs()[0]
    primary.break_links()
    try:
        yield primary, replica
    finally:
        deployment.rejoin(primary) if replica.info()["role"] == "master" else primary.mend_links()


def test_every_connection_to_a_demoted_primary_is_dropped_at_the_first_refusal(managed, opened):
    [(old, new)], writer, watcher = managed.pairs(), opened(managed), opened(managed)
    old.call("CLIENT", "PAUSE", 300)  # so that each thread makes a connection
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(versions, [writer] * 4))
    watcher.ping()
    managed.promote(new)
    managed.rejoin(old)

    with pytest.raises(Unavailable, match="it is a replica"):
        watcher.ping()
    watcher.ping()
    with pytest.raises(Unavailable, match="it is a replica"):
        advance(writer, ABSENT, b"1")
    new.call("CLIENT", "PAUSE", 300)
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda key: advance(writer, ABSENT, b"1", [key]) == [True], KEYS[:4]))


def test_with_a_broken_link_only_a_store_that_waits_loses_nothing_that_it_acknowledged(managed, opened):
    waiting, hasty = opened(managed, timeout=1), opened(managed, "durable=false")
    managed.pairs()
    assert all(advance(opened(managed), ABSENT, b"1"))
    with broken_link(managed) as (primary, replica):
        assert all(advance(hasty, ABSENT, b"1", ["acknowledged"]))
        with pytest.raises(Unavailable, match=TOO_FEW):
            advance(waiting, b"1", b"2")
        primary.kill()
        managed.promote(replica)
    assert versions(waiting) == {b"1"}
    assert versions(waiting, ["acknowledged"]) == {ABSENT}


def test_a_call_that_finds_its_work_done_still_waits_for_the_replicas(managed, opened):
    """Each has a new connection, which has written nothing. The one replica is connected, but behind."""
    [(_, replica)], hasty = managed.pairs(), opened(managed, "wait_replicas=0")
    advance(hasty, ABSENT, b"1")
    replica.freeze()
    try:
        advance(hasty, b"1", b"2", ["u:0"])
        advance(hasty, b"1", ABSENT, ["u:1"])
        for options in "", "wait_replicas=1":
            for call in (
                lambda store: advance(store, b"1", b"2", ["u:0"]),
                lambda store: advance(store, ABSENT, ABSENT, ["u:1"]),
                lambda store: store.write([Write.check("u:0", b"2")]),
                lambda store: store.write([Write.check("u:1", ABSENT)]),
                lambda store: store.ping(),
            ):
                with pytest.raises(Unavailable, match=f"{TOO_FEW}|Timeout"):
                    call(opened(managed, options, timeout=0.1))
        assert versions(opened(managed, "wait_replicas=1"), ["u:0"]) == {b"2"}
    finally:
        replica.thaw()
    waiting = opened(managed, "wait_replicas=1")
    checks = Write.check("u:0", b"2"), Write.check("u:1", ABSENT), Write.check("u:2", b"2")
    assert waiting.write(checks) == [True, True, False]


def test_the_documented_commands_are_enough_to_wait(managed):
    [(primary, _)] = managed.pairs()
    commands = "hmget hget hset hdel del pexpire zadd zrem eval evalsha info wait"
    commands += " waitaof" * has_waitaof(primary)
    primary.call(
        "ACL", "SETUSER", "limited", "on", ">secret", "~edformer:*", *(f"+{one}" for one in commands.split())
    )
    with closing(open_store(managed.url.replace("//", "//limited:secret@") + "?wait_replicas=1")) as store:
        store.ping()
        primary.call("ACL", "SETUSER", "limited", "-@blocking", "-@connection")
        with pytest.raises(Unavailable, match=r"ACL .*'wait"):
            store.ping()


def test_syncs_are_awaited_where_the_primary_keeps_a_file_and_can(managed, opened):
    [(primary, replica)] = managed.pairs()
    if not has_waitaof(primary):
        pytest.skip("WAITAOF came with Redis 7.2")
    replica.call("CONFIG", "SET", "appendonly", "no")
    with pytest.raises(Unavailable, match="need wait_aof=false"):
        advance(opened(managed, "wait_replicas=1", timeout=1), ABSENT, b"1")
    assert all(advance(opened(managed, "wait_replicas=1&wait_aof=false"), b"1", b"2"))

    primary.call("CONFIG", "SET", "appendonly", "no")
    store, before = opened(managed, "wait_replicas=1"), calls(primary, "waitaof")
    assert all(advance(store, b"2", b"3") + advance(store, b"3", b"4"))
    assert calls(primary, "waitaof") == before + 1
    for node in managed.nodes:
        node.call("CONFIG", "SET", "appendonly", "yes")


def test_a_server_without_waitaof_gets_only_wait(opened):
    with Redis() as plain:
        config = ["rename-command WAITAOF ''"] if has_waitaof(plain) else []
    with Managed(Options(persistent=True, config=config)) as older:
        assert all(advance(opened(older, "wait_replicas=1"), ABSENT, b"1"))
        assert calls(older.primary, "wait") > 0


def test_a_cluster_waits_on_every_node_that_it_writes_to_even_after_a_redirection(opened):
    with Cluster(replicated=True) as cluster:
        store, late = opened(cluster, timeout=1), opened(cluster, "wait_replicas=1&wait_aof=false", timeout=1)
        assert all(advance(store, ABSENT, b"1"))
        late.ping()
        with broken_link(cluster) as (primary, replica):
            for call in lambda: advance(store, b"1", b"2"), store.ping:
                with pytest.raises(Unavailable, match=TOO_FEW):
                    call()
            cluster.promote(replica)
            primary.await_role("slave")
            replica.break_links()
            with pytest.raises(Unavailable, match=TOO_FEW):
                late.write([Write(f"g:{number}", ABSENT, b"1", {}) for number in range(30)])
            assert "errorstat_MOVED" in primary.info()
        wait_until(cluster.is_formed, "the Cluster to agree")
        assert versions(store) == {b"1", b"2"}
