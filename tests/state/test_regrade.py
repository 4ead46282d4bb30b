import numpy as np
import orjson
import pytest

from edformer import EdFormerError
from edformer.model.catalogue import Content
from edformer.model.events import QUESTION, UNKNOWN
from edformer.state.exporting import export_logs
from edformer.state.regrade import regrade
from edformer.training.retraining.additions import add_questions
from tests.harness.commands import run
from tests.harness.histories import Watched, fill, harm, invented


def test_regrade_changes_just_what_it_reports_and_only_once(folder, store, store_url):
    events, names = invented(400)
    events["content"], events["option"][::5] = events["content"] % 3, UNKNOWN
    fill(store, "7", events, names)
    add_questions(folder, {"1": Content(correct_option=2)})
    [before] = (log.events for log in export_logs(store))
    own = (before["content"] == 1) & (before["kind"] == QUESTION)
    expected, chosen = before.copy(), own & (before["option"] != UNKNOWN)
    expected["outcome"][chosen] = before["option"][chosen] == 2
    changed = expected["outcome"][expected["outcome"] != before["outcome"]]
    unmarked = (own & ~chosen & (before["outcome"] != UNKNOWN)).sum()

    def regraded(*flags):
        said = run("regrade", folder, "--store", store_url, "--question=1", "--json", *flags)
        assert f"stay as they were marked: {unmarked}\n" in said.stderr
        return orjson.loads(said.stdout), next(export_logs(store)).events.tobytes()

    counts = {"now_right": changed.sum(), "now_wrong": (changed == 0).sum(), "without_option": unmarked}
    report = {"changed": len(changed), "learners": 1, "questions": [{"content_id": 1, **counts}]}
    assert all(counts.values())
    assert regraded("--dry-run") == (report | {"dry_run": True}, before.tobytes())
    assert regraded() == (report | {"dry_run": False}, expected.tobytes())
    assert regraded() == (
        {"dry_run": False, "changed": 0, "learners": 0, "questions": []},
        expected.tobytes(),
    )


def test_an_answer_that_comes_during_a_regrade_is_kept_and_counted_once(store):
    events, names = invented(210)
    events["content"], events["kind"], events["option"], events["outcome"] = 1, QUESTION, 2, 0
    fill(store, "7", events[:200], names)
    watched, late = Watched(store), [events[200:]]
    watched.before_write = lambda _: late and fill(store, "7", late.pop(), names)
    assert regrade(watched, {"1": 2}, False, print).counts == {(1, "now_right"): 210}
    np.testing.assert_array_equal(next(export_logs(store)).events["outcome"], np.ones(210))


def test_a_damaged_learner_makes_it_fail_once_the_others_are_marked(folder, store, store_url):
    events, names = invented(300)
    events["content"], events["kind"], events["option"], events["outcome"] = 1, QUESTION, 2, 0
    for learner in "78":
        fill(store, learner, events, names)
    harm(store, "u:7", "s0", lambda value: value[:-3])
    add_questions(folder, {"1": Content(correct_option=2)})
    for flags in [], ["--json"]:
        with pytest.raises(EdFormerError, match=r"not every learner was marked again.* damaged: 1"):
            run("regrade", folder, "--store", store_url, *flags)
    assert next(export_logs(store, print)).events["outcome"].all()


def test_a_question_without_a_key_is_named(model_path, store, store_url):
    with pytest.raises(EdFormerError, match="no key for the question 'absent'"):
        run("regrade", model_path, "--question=absent", "--store", store_url)
