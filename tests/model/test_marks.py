import numpy as np
import pytest

from edformer.errors import EdFormerError
from edformer.events import NO_TIME, QUESTION, Log
from edformer.logs.blocks import beginnings
from edformer.logs.source import open_log
from edformer.model.folder import MARKS, read_folder
from edformer.model.marks import events_learnt, marks_of, read_marks
from tests.histories import invented


def log_of(events, learner="7"):
    return Log([learner], np.array([0, len(events)]), events, {})


@pytest.mark.parametrize("timed", [True, False])
def test_marks_find_what_was_learnt_in_a_longer_history_even_after_regrading(timed):
    events = invented(200)[0]
    events["time"] = events["time"] if timed else NO_TIME
    marks = marks_of([beginnings(log_of(events), np.array([121]))])
    events["outcome"], events["row"] = 0, events["row"] + 1
    assert events_learnt(log_of(events), marks).tolist() == [121]
    assert events_learnt(log_of(events, "8"), marks).tolist() == [0]
    assert events_learnt(log_of(events[1:]), marks).tolist() == [120 if timed else 0]


@pytest.mark.parametrize("timed", [True, False])
def test_no_learnt_answer_seems_new_in_a_history_that_is_shorter_or_has_lost_an_event(timed):
    events = invented(200)[0]
    events["time"], events["kind"] = events["time"] if timed else NO_TIME, QUESTION
    marks, earlier = (marks_of([log_of(events[:count])]) for count in (121, 30))
    assert events_learnt(log_of(events[:80]), earlier, marks).tolist() == [80]
    assert events_learnt(log_of(np.delete(events, 120)), marks).tolist() == [120]
    assert events_learnt(log_of(np.delete(events, 50)), marks).tolist() == [120 if timed else 199]


def test_a_model_has_learnt_its_whole_log_and_nothing_of_other_learners(model_path, simulated, held_out):
    marks, log = read_marks(read_folder(model_path)), open_log(simulated / "train.csv").block(0)
    last_questions = [np.flatnonzero(log.history(n)["kind"] == QUESTION)[-1] + 1 for n in range(160)]
    assert events_learnt(log, marks.trained).tolist() == last_questions
    assert not events_learnt(held_out, marks.trained).any()


def test_damaged_marks_are_named(folder):
    (folder / MARKS).write_bytes((folder / MARKS).read_bytes()[:100])
    with pytest.raises(EdFormerError, match=r"marks\.npz is missing or damaged"):
        read_marks(read_folder(folder))
