"""A store follows its data through failovers and moves between nodes."""

import time
from contextlib import closing

import pytest
from redis.crc import key_slot

from edformer.errors import Unavailable
from edformer.state.stores.store import ABSENT, Found, Read, Write
from edformer.state.stores.urls import open_store
from tests.harness.redis import HOST, SLOTS, Cluster, Options, Sentinel, wait_until

KEYS = [f"u:{i}" for i in range(30)]


def advance(store, old, new, keys=KEYS):
    assert all(store.write([Write(key, old, new, {"x": new}) for key in keys]))
    assert store.read([Read(key, ["x"]) for key in keys]) == [Found(new, [new])] * len(keys)


def advance_when_possible(store, old, new):
    deadline = time.monotonic() + 40
    while True:
        try:
            return advance(store, old, new)
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def slot_of(key):
    return key_slot(f"edformer:{key}".encode())


@pytest.fixture(scope="module")
def cluster():
    with Cluster(Options(persistent=True)) as started:
        yield started


@pytest.fixture
def store(cluster):
    for node in cluster.nodes[:3]:
        node.call("FLUSHALL")
    with closing(open_store(cluster.url)) as opened:
        advance(opened, ABSENT, b"1")
        yield opened


def test_a_slot_can_be_used_before_during_and_after_its_move(cluster, store):
    source, target, _ = cluster.nodes
    key = source.call("KEYS", "edformer:u:*")[0].decode().removeprefix("edformer:")
    slot = slot_of(key)
    source_id, target_id = (node.call("CLUSTER", "MYID") for node in (source, target))
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    advance(store, b"1", b"2")
    source.call("MIGRATE", HOST, target.port, f"edformer:{key}", 0, 5000)
    target.call("SCRIPT", "FLUSH")
    advance(store, b"2", b"3", [key])
    advance(store, b"3", b"2", [key])
    assert "errorstat_ASK" in source.info()
    with pytest.raises(Unavailable, match="while slots move"):
        store.keys("")
    for node in target, source:
        node.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)
    advance(store, b"2", b"4")
    redirected = source.info()["errorstat_MOVED"]
    advance(store, b"4", b"5")
    assert source.info()["errorstat_MOVED"] == redirected
    assert sorted(store.keys("")) == sorted(KEYS)


def test_the_index_can_be_used_while_its_slot_moves(cluster, store):
    assert store.ordered_keys("u:", None, 100) == sorted(KEYS)
    [source] = [node for node in cluster.nodes if node.call("KEYS", "edformer:{ids}")]
    target, slot = next(node for node in cluster.nodes if node is not source), slot_of("{ids}")
    source_id, target_id = (node.call("CLUSTER", "MYID") for node in (source, target))
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    source.call("MIGRATE", HOST, target.port, "", 0, 5000, "KEYS", "edformer:{ids}", "edformer:{ids}changes")
    assert all(store.write([Write("u:new", ABSENT, b"1", {}), Write(KEYS[0], b"1", ABSENT, {})]))
    assert store.ordered_keys("u:", None, 100) == sorted([*KEYS[1:], "u:new"])
    for node in target, source:
        node.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)
    assert store.ordered_keys("u:", None, 100) == sorted([*KEYS[1:], "u:new"])


def test_a_slot_can_move_to_a_node_that_had_none():
    with Cluster() as cluster, closing(open_store(cluster.url)) as store:
        store.ping()
        source, target = cluster.nodes[slot_of("g:1") * 3 // SLOTS], cluster.add_node()
        wait_until(cluster.is_formed, "the new node to learn who has which slots")
        target.call("CLUSTER", "SETSLOT", slot_of("g:1"), "IMPORTING", source.call("CLUSTER", "MYID"))
        source.call("CLUSTER", "SETSLOT", slot_of("g:1"), "MIGRATING", target.call("CLUSTER", "MYID"))
        advance(store, ABSENT, b"1", ["g:1"])
        assert target.call("DBSIZE") == 1


def test_a_killed_node_makes_calls_unavailable_until_it_restarts(cluster, store):
    cluster.nodes[0].kill()
    with pytest.raises(Unavailable):
        advance(store, b"1", b"2")
    with pytest.raises(Unavailable):
        store.ping()
    with pytest.raises(Unavailable):
        store.keys("")
    cluster.restart()
    advance(store, b"1", b"2")


def test_a_cluster_failover_is_followed_to_a_node_that_the_url_does_not_name(cluster, store):
    primary, replica = cluster.nodes[2], cluster.add_node()
    primary_id = primary.call("CLUSTER", "MYID")
    wait_until(cluster.is_formed, "the new node to learn who has which slots")
    replica.call("CLUSTER", "REPLICATE", primary_id)
    wait_until(lambda: replica.call("DBSIZE") == primary.call("DBSIZE"), "the replica to catch up")
    for node in cluster.nodes[:2]:
        wait_until(lambda node=node: node.call("CLUSTER", "REPLICAS", primary_id), "the voters to know it")
    primary.kill()
    advance_when_possible(store, b"1", b"2")
    assert replica.info()["role"] == "master"
    assert sorted(store.keys("")) == sorted(KEYS)


def test_a_sentinel_failover_keeps_what_was_replicated_and_loses_what_was_not():
    with Sentinel() as deployment, closing(open_store(f"{deployment.url}?durable=false")) as store:
        advance(store, ABSENT, b"1")
        deployment.wait_until_replicated()
        primary, replica = deployment.nodes
        primary.break_links()
        advance(store, ABSENT, b"1", ["acknowledged alone"])
        deployment.sentinels[0].kill()
        primary.kill()
        with pytest.raises(Unavailable):
            store.ping()
        advance_when_possible(store, b"1", b"2")
        assert replica.info()["role"] == "master"
        assert sorted(store.keys("")) == store.ordered_keys("u:", None, 100) == sorted(KEYS)
