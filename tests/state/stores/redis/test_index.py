"""The index of ordered keys agrees with the records through crashes, races, upgrades and ACLs."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count
from types import SimpleNamespace

import pytest

from edformer.errors import Conflict, Unavailable
from edformer.state.history import History
from edformer.state.log import Head, Log
from edformer.state.stores.redis import index as redis_index
from edformer.state.stores.redis import keys as redis_keys
from edformer.state.stores.redis import store as redis_store
from edformer.state.stores.redis.nodes import Cluster, Server
from edformer.state.stores.redis.store import RedisStore
from edformer.state.stores.store import ABSENT, Read, Write, new_version
from edformer.state.stores.urls import open_store
from tests.harness import redis
from tests.harness.commands import run
from tests.harness.redis import HOST

INDEX = b"edformer:{ids}"
KEYS = sorted(f"u:{number}" for number in range(100))
RECORD_COMMANDS = ["hmget", "evalsha", "eval", "hget", "hset", "hdel", "hstrlen", "del", "pexpire", "scan"]
RECORD_COMMANDS += ["hgetall", "cluster|slots", "cluster|nodes", "command", "asking"]
INDEX_COMMANDS = ["zadd", "zrem", "zrange", "zmscore", "zremrangebylex", "exists"]


class Interrupted:
    """Real servers, with a hook before each round trip."""

    def __init__(self, nodes):
        self.sharded, self.primaries, self.close = nodes.sharded, nodes.primaries, nodes.close
        self._run, self.before = nodes.run, lambda commands: None

    def run(self, keys, commands, wait=None):
        self.before(commands)
        return self._run(keys, commands, wait)

    def before_trip(self, number, action):
        trips = count()
        self.before = lambda commands: next(trips) == number and action()


@pytest.fixture(scope="module", params=[redis.Redis, redis.Cluster])
def deployment(request):
    with request.param() as started:
        yield started


@pytest.fixture
def nodes(deployment):
    for node in deployment.nodes:
        node.call("FLUSHALL")
    addresses = [(HOST, node.port) for node in deployment.nodes]
    return Interrupted(Cluster(addresses, {}) if len(addresses) > 1 else Server.at(addresses[0], {}))


@pytest.fixture
def store(nodes, monkeypatch):
    for module in redis_keys, redis_index:
        monkeypatch.setattr(module, "STEP", 10)
    with closing(RedisStore(nodes, "edformer:", "Redis", [])) as opened:
        yield opened


@pytest.fixture
def other(deployment, nodes):
    """Another worker's."""
    with closing(open_store(deployment.url)) as opened:
        yield opened


@pytest.fixture
def directly(nodes):
    """Changes records, and leaves the index as it is."""

    def run(command, keys, *arguments):
        names = [f"edformer:{key}".encode() for key in keys]
        nodes._run(names, [(command, name, *arguments) for name in names])

    return SimpleNamespace(
        create=lambda keys: run("HSET", keys, "_v", "1", "h", Log(Head.new()).append(History(), (), 0)["h"]),
        erase=lambda keys: run("DEL", keys),
        entries=lambda: [
            entry.decode() for entry in nodes._run([INDEX], [("ZRANGE", INDEX, "-", "(v", "BYLEX")])[0]
        ],
    )


def listed(store):
    return store.ordered_keys("u:", None, 1000)


def version(store, key="u:a"):
    return store.read([Read(key, ())])[0].version


def create(store, key="u:a"):
    return store.write([Write(key, ABSENT, new_version(), {})])[0]


def erase(store, key="u:a"):
    return store.write([Write(key, version(store, key), ABSENT, {})])[0]


def crash():
    raise ConnectionResetError


def test_only_making_or_erasing_on_a_cluster_takes_more_round_trips(store, nodes):
    def trips(old, new):
        sent = []
        nodes.before = sent.append
        assert all(store.write([Write(key, old, new, {}) for key in KEYS]))
        return len(sent)

    store.write([Write(f"warm {key}", ABSENT, b"1", {}) for key in KEYS])  # teaches each node the script
    counts = [trips(ABSENT, b"1"), trips(b"1", b"2"), trips(b"2", ABSENT)]
    assert counts == ([3, 1, 3] if nodes.sharded else [1, 1, 1])


def before_each_trip(store, other, nodes, work, action):
    """Does the work once for each of its round trips, with `action` before that trip, and then yields."""
    for trip in count():
        nodes.before, happened = lambda commands: None, []
        assert erase(other)
        assert listed(other) == []
        assert work is create or create(other)
        nodes.before_trip(trip, lambda happened=happened: (happened.append(True), action()))
        with suppress(Unavailable):
            work(store)
        if not happened:
            assert trip >= (3 if nodes.sharded else 1)
            return
        yield


@pytest.mark.parametrize("work", [create, erase])
def test_a_crash_hides_no_record_and_a_repeated_erasure_leaves_no_entry(store, other, nodes, work):
    for _ in before_each_trip(store, other, nodes, work, crash):
        assert version(other) == ABSENT or listed(other) == ["u:a"]


@pytest.mark.parametrize("rival", [[create], [erase], [erase, create], [create, erase]])
@pytest.mark.parametrize("work", [create, erase])
def test_a_race_ends_with_an_entry_exactly_if_there_is_a_record(store, other, nodes, work, rival):
    for _ in before_each_trip(store, other, nodes, work, lambda: [step(other) for step in rival]):
        assert listed(other) == (["u:a"] if version(other) else [])


def test_workers_that_list_at_once_all_find_the_records_that_the_index_lacked(store, other, directly):
    directly.create([*KEYS, "g:1"])
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(listed, [store, other] * 2)) == [KEYS] * 4
    assert sorted(store.keys("")) == ["g:1", *KEYS]


def test_a_later_page_is_one_round_trip_and_searches_nothing(store, other, nodes, directly):
    directly.create(KEYS)
    listed(other)
    sent = []
    nodes.before = sent.append
    assert store.ordered_keys("u:", KEYS[10], 5) == KEYS[11:16]
    assert [[command[0] for command in trip] for trip in sent] == [["ZRANGE"] * 3]


def test_a_listing_that_cannot_make_the_index_in_time_names_the_command(
    store, deployment, directly, monkeypatch
):
    directly.create(KEYS)
    monkeypatch.setattr(redis_store, "INDEXING_SECONDS", 0)
    with pytest.raises(Conflict, match="run `edformer migrate`"):
        listed(store)
    run("migrate", "--store", deployment.url)
    assert listed(store) == KEYS


def test_a_rebuild_that_fails_keeps_its_entries_and_the_next_completes_it(store, other, nodes, directly):
    directly.create(KEYS)
    nodes.before = lambda commands: len(directly.entries()) > 20 and crash()
    with pytest.raises(Unavailable):
        listed(store)
    assert 20 < len(directly.entries()) < len(KEYS)
    assert listed(other) == KEYS


def test_an_index_that_is_deleted_during_its_rebuild_is_not_taken_for_complete(store, nodes, directly):
    directly.create(KEYS)
    nodes.before_trip(10, lambda: directly.erase(["{ids}"]))
    with pytest.raises(Conflict, match="no complete index"):
        listed(store)
    assert listed(store) == KEYS


def test_a_rebuild_does_not_bring_back_an_id_that_is_erased_meanwhile(store, other, nodes, directly):
    directly.create(["u:a"])
    nodes.before = lambda commands: commands[0] == ("ZADD", INDEX, 0, b"u:a") and erase(other)
    assert listed(store) == directly.entries() == []


def test_migrate_mends_an_index_that_is_wrong(store, deployment, directly):
    directly.create(KEYS[:60])
    assert listed(store) == KEYS[:60]
    directly.create(KEYS[60:])
    directly.erase(KEYS[:30])
    run("migrate", "--store", deployment.url)
    assert listed(store) == KEYS[30:]


def test_a_full_server_still_lists_and_removes_entries(store, deployment):
    assert all(create(store, key) for key in ("u:a", "u:b"))
    assert listed(store) == ["u:a", "u:b"]
    with ExitStack() as full:
        for node in deployment.nodes:
            node.call("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "noeviction")
            full.callback(node.call, "CONFIG", "SET", "maxmemory", 0)
        with pytest.raises(Unavailable, match="it is full"):
            create(store, "u:c")
        assert erase(store)
        assert listed(store) == ["u:b"]


def user_with(deployment, commands, *patterns):
    rules = ["+info", *(f"+{command}" for command in commands), *(f"~edformer:{keys}" for keys in patterns)]
    for node in deployment.nodes:
        node.call("ACL", "SETUSER", "limited", "reset", "on", ">secret", *rules)
    return closing(open_store(deployment.url.replace("://", "://limited:secret@")))


def test_the_documented_commands_are_enough(deployment, directly):
    directly.create(KEYS)
    with user_with(deployment, RECORD_COMMANDS + INDEX_COMMANDS, "*") as limited:
        limited.ping()
        assert listed(limited) == KEYS
        assert create(limited)
        assert erase(limited, KEYS[0])
        assert directly.entries() == [*KEYS[1:], "u:a"]


def test_a_user_who_lacks_a_command_that_a_write_needs_is_not_ready(deployment, nodes):
    for lacking in "eval", "evalsha", "hmget", "hget", "hset", "hdel", "del", "pexpire", "zadd", "zrem":
        with (
            user_with(deployment, {*RECORD_COMMANDS, *INDEX_COMMANDS} - {lacking}, "*") as limited,
            pytest.raises(Unavailable, match=r"ACL|can.t run this command"),
        ):
            limited.ping()
    assert not any(node.call("DBSIZE") for node in deployment.nodes)


@pytest.mark.parametrize(("commands", "keys"), [([], "*"), (INDEX_COMMANDS, "u:*")])
def test_a_user_who_cannot_write_the_index_makes_no_learner(deployment, other, commands, keys):
    with user_with(deployment, RECORD_COMMANDS + commands, keys) as limited, pytest.raises(Unavailable):
        create(limited)
    assert version(other) == ABSENT
