import pytest

from edformer.errors import Conflict, EdFormerError
from edformer.model.events import LECTURE, UNKNOWN, Event
from edformer.model.ids import code_of
from edformer.state.entries import Text
from edformer.state.history import History
from edformer.state.rules import Answer, Arrival, Effect, decide

APPLIED, DUPLICATE, MISSING = Effect


def change(history, answers=(), events=(), names=None, now=0):
    arrivals = [one if isinstance(one, Arrival) else Arrival(at, one) for at, one in enumerate(events)]
    decision = decide(
        history, [Answer(at, *one) for at, one in enumerate(answers)], arrivals, names or {}, now
    )
    for entry, line in decision.entries.values():
        history.put(entry, line)
    history.settle()
    return decision


@pytest.fixture
def history():
    """Two questions and a lecture."""
    change(history := History(), events=[Event(10, 1), Event(11, 2), Event(12, 1, kind=LECTURE)])
    return history


def test_a_row_that_is_sent_again_keeps_its_place_and_adds_nothing(history):
    decision = change(history, events=[Event(13, 3), Event(11, 2, time=99), Event(13, 3)])
    assert (decision.numbers, list(decision.entries)) == ([3, 1, 3], [3])


@pytest.mark.parametrize("event", [Event(10, 2), Event(10, 1, kind=LECTURE), Event(13, 9)])
def test_a_row_with_other_content_is_a_conflict_that_names_it_and_changes_nothing(history, event):
    before = bytes(history.packed)
    with pytest.raises(Conflict, match=r"rows\[1\].row_id"):
        change(history, [(10, 1)], [Event(13, 3), event])
    assert history.packed == before


def test_an_outcome_counts_once_and_only_a_correction_replaces_it(history):
    decision = change(
        history, [(10, 1, 2), (10, 0), (99, 1), (10, 1, UNKNOWN, True), (11, 0), (11, 1, 3, True)]
    )
    assert decision.effects == [APPLIED, DUPLICATE, MISSING, DUPLICATE, APPLIED, APPLIED]
    assert decision.answered == [0, 1]
    assert history.events()[["outcome", "option"]].tolist() == [(1, 2), (1, 3), (UNKNOWN, UNKNOWN)]


def test_a_lecture_takes_no_outcome(history):
    with pytest.raises(EdFormerError, match=r"answers\[1\].row_id.*lecture"):
        change(history, [(10, 1), (12, 1)])


def test_a_known_row_that_brings_an_answer_fills_only_a_pending_one(history):
    change(history, [(10, 0)], now=5)
    again = [
        Arrival(0, Event(row, row - 9), None, Answer(0, row, 1, 2, False, 900.0, 0.75)) for row in (10, 11)
    ]
    assert list(change(history, events=again, now=6).entries) == [1]
    assert history.entries()[["outcome", "received"]].tolist()[:2] == [(0, 5), (1, 6)]
    assert (history.entry(1).elapsed, history.entry(1).score) == (900, 0.75)


def test_only_a_new_time_or_score_counts_as_applied_and_it_leaves_the_rest(history):
    sent = [(2, None, None), (-1, 900.0, None), (-1, 900.0, None), (-1, None, 0.5), (-1, None, None)]
    decision = change(history, [(10, 1, option, True, *rest) for option, *rest in sent])
    assert decision.effects == [APPLIED, APPLIED, DUPLICATE, APPLIED, DUPLICATE]
    assert history.entries()[["option", "elapsed", "score"]][0].tolist() == (2, 900, 0.5)


def test_an_answers_attributes_join_the_events_own_within_the_limit(history):
    change(history, events=[Arrival(0, Event(13, 1), {"device": "phone", "hints": 0})])
    change(history, [(13, 1, UNKNOWN, True, None, None, {"hints": 2})])
    assert Text.parse(history.lines[3]).attributes == {"device": "phone", "hints": 2}
    with pytest.raises(EdFormerError, match=r"answers\[0\].attributes: with those .* has 33 names"):
        change(history, [(13, 1, UNKNOWN, True, None, None, dict.fromkeys(map(str, range(31)), 1))])


def test_ids_keep_their_text():
    texts, history = ["a\nb", 'c","d', "-1"], History()
    row, content, container = map(code_of, texts)
    events = [Event(1, content), Event(row, 2, container), Event(3, 4, 5)]
    change(history, events=events, names={code_of(text): text for text in texts})
    assert history.names([1, 2]) == {row: "a\nb", container: "-1"}
    assert (history.names([0]), history.names([2])) == ({content: 'c","d'}, {})
