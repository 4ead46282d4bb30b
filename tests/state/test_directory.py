import json
import re
from contextlib import closing

import pytest

from edformer.errors import EdFormerError
from edformer.model.events import NO_TIME
from edformer.state import directory
from edformer.state.directory import Listed, list_learners
from edformer.state.fields import with_checksum
from edformer.state.removal import erase_learner, remove_event
from edformer.state.residents import Residents
from edformer.state.stores.urls import open_store
from tests.harness.histories import Watched, fill, harm, invented
from tests.harness.paths import FIXTURES

IDS = [
    "7",
    "07",
    "10",
    "A",
    "a",
    "a\0",
    "a\0b",
    "a%",
    "a_",
    "a*",
    "a[b]",
    "ab",
    "{a}",
    "a/?&=",
    "é",
    "\uffff",
    "😀",
]


def pages(store, prefix="", limit=100):
    found, cursor = [], None
    while True:
        page, cursor = list_learners(store, prefix, limit, cursor)
        found.append(page)
        if cursor is None:
            return found
        assert re.fullmatch(r"[\w-]+", cursor, re.ASCII)


def ids(found):
    return [[listed.learner_id for listed in page] for page in found]


def add(store, learner_ids, events=1):
    for learner_id in learner_ids:
        fill(store, learner_id, *invented(events))


def test_pages_hold_each_learner_with_the_prefix_once_in_the_order_of_bytes(store):
    add(store, IDS)
    for prefix in "", "nobody", "\ud800", *IDS:
        expected = sorted((id_ for id_ in IDS if id_.startswith(prefix)), key=str.encode)
        for limit in 1, 4, len(IDS):
            whole_pages = [expected[at : at + limit] for at in range(0, len(expected), limit)]
            assert ids(pages(store, prefix, limit)) == (whole_pages or [[]])


def test_a_page_gives_counts_and_last_times_from_one_read_of_the_heads(store):
    add(store, ["long"], 5000)
    events, names = invented(3)
    events["time"] = NO_TIME
    fill(store, "untimed", events, names)
    watched = Watched(store)
    watched.ordered_keys = store.ordered_keys
    assert pages(watched) == [[Listed("long", 5000, 4999 * 9000), Listed("untimed", 3, None)]]
    assert watched.calls == ["read"]
    assert watched.bytes < 200


def test_a_cursor_outlasts_its_learner_and_changes_before_it(store):
    add(store, "bcde")
    _, cursor = list_learners(store, "", 2, None)
    erase_learner(store, "c")
    add(store, "a")
    assert ids([list_learners(store, "", 5, cursor)[0]]) == [["d", "e"]]


def test_erased_and_emptied_learners_are_left_out_and_pages_stay_full(store):
    add(store, "abcdefg")
    erase_learner(store, "b")
    for learner_id in "cdg":
        remove_event(store, Residents(store), learner_id, 0)
    assert ids(pages(store, limit=2)) == [["a", "e"], ["f"]]
    assert ids(pages(store, limit=3)) == [["a", "e", "f"]]
    assert "u:b" not in store.ordered_keys("u:", None, 100)


def test_a_long_run_of_emptied_learners_ends_a_page_early_and_hides_nobody(store, monkeypatch):
    monkeypatch.setattr(directory, "MOST_SKIPPED", 3)
    add(store, "abcdefg")
    for learner_id in "abcdef":
        remove_event(store, Residents(store), learner_id, 0)
    assert ids(pages(store, limit=2)) == [[], [], ["g"]]


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("h", lambda head: head[:-1]),
        ("h", lambda head: None),
        ("h", lambda head: with_checksum("h", b"\x63" + head[1:-8])),
    ],
    ids=["cut head", "no head", "newer format"],
)
def test_a_learner_who_cannot_be_read_is_listed_without_figures(store, field, change):
    add(store, "abc", 40)
    harm(store, "u:b", field, change)
    assert pages(store) == [[Listed("a", 40, 351_000), Listed("b", 0, None), Listed("c", 40, 351_000)]]


@pytest.fixture
def released(released_url):
    """A store as a release left it, so on Redis without an index."""
    with closing(open_store(released_url)) as store:
        yield store


def test_learners_that_releases_stored_are_listed_and_left_as_they_are(released):
    state = json.loads((FIXTURES / "state-v1.json").read_text())
    time = state["columns"].index("timestamp")
    expected = [Listed(id_, len(events), events[-1][time]) for id_, events in state["histories"].items()]
    keys = list(released.keys(""))
    before = released.read_whole(keys)
    assert pages(released) == [sorted(expected)]
    assert released.read_whole(keys) == before


@pytest.mark.parametrize("released_url", ["state-v1.sqlite"], indirect=True)
def test_a_learner_of_format_1_whose_tail_is_cut_is_listed_without_figures(released):
    harm(released, "u:7", "t0", lambda page: page[:-1])
    assert pages(released, "7") == [[Listed("7", 0, None)]]


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_a_bad_cursor_or_limit_is_refused_by_name(store):
    add(store, ["first learner", "second learner"])
    _, good = list_learners(store, "", 1, None)
    for cursor in "", "7", "AAAAAA", "é", "\ud800", "_" * 12, f"{good}=", f" {good}", good[:-4], good[::-1]:
        with pytest.raises(EdFormerError, match=r"^cursor: "):
            list_learners(store, "", 1, cursor)
    with pytest.raises(EdFormerError, match=r"^limit: "):
        list_learners(store, "", 0, None)
