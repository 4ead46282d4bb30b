from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from edformer.model.catalogue import Catalogue, Content
from edformer.model.dataset import LoadedDataset
from edformer.model.events import Log, blank_events
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.simulator import simulate
from edformer.training.datasets.source import open_log
from edformer.training.evaluation.scores import sigmoid
from edformer.training.fit.data.split import FOLDS, groups_outside, split_learners
from edformer.training.fit.items.statistics import item_statistics
from tests.harness.signals import log_with_signals


def dataset_of(questions, outcomes, catalogue=None):
    """From two arrays of [learners, events]."""
    events = blank_events(questions.size)
    events["content"], events["outcome"] = questions.ravel(), outcomes.ravel()
    learners, length = questions.shape
    log = Log(list(map(str, range(learners))), np.arange(learners + 1) * length, events, {})
    return LoadedDataset(log, catalogue or Catalogue(), "")


def figures(vocabulary, name):
    return dict(zip(map(int, vocabulary.questions), getattr(vocabulary, name), strict=True))


def test_a_folds_own_answers_do_not_reach_its_easiness():
    """Outcomes are coin flips, so only a leak can make the easiness follow them."""
    random = np.random.default_rng(0)
    data = split_learners(
        dataset_of(random.integers(4000, size=(600, 60)), random.integers(2, size=(600, 60)))
    )
    statistics, ((log, split),) = item_statistics(data), data

    def leak(vocabulary, fold):
        events, easiness = (
            log.events[split.event_groups(log) % FOLDS == fold],
            figures(vocabulary, "easiness"),
        )
        return np.corrcoef([easiness[question] for question in events["content"]], events["outcome"])[0, 1]

    for fold in range(FOLDS):
        assert abs(leak(statistics.of_groups(groups_outside(fold, held_out=True)), fold)) < 0.06
        assert leak(statistics.vocabulary, fold) > 0.2
    assert (
        sum(statistics.vocabulary.support)
        == len(log.events)
        > sum(statistics.of_groups(range(FOLDS)).support)
    )


def test_easiness_allows_for_who_answered():
    """Questions 100 and 101 are as hard as each other, but only the strong get one and the weak the other."""
    random = np.random.default_rng(0)
    ability = random.choice([-1.0, 1.0], (2000, 1))
    questions = np.hstack([np.tile(np.arange(60), (2000, 1)), np.where(ability > 0, 100, 101)])
    outcomes = random.random(questions.shape) < sigmoid(ability)
    vocabulary = item_statistics(split_learners(dataset_of(questions, outcomes))).vocabulary
    raw, adjusted = figures(vocabulary, "raw_easiness"), figures(vocabulary, "easiness")
    assert raw[100] - raw[101] > 1.7
    assert abs(adjusted[100] - adjusted[101]) < 0.6


def test_a_rarely_answered_question_leans_on_its_part():
    random = np.random.default_rng(0)
    questions = np.tile(np.arange(40), (100, 1))
    outcomes = random.random(questions.shape) < np.where(questions % 2, 0.9, 0.3)
    questions[0, :2], outcomes[0, :2] = [100, 101], True
    catalogue = Catalogue({str(id_): Content("easy" if id_ % 2 else "hard") for id_ in range(102)})
    easiness = figures(
        item_statistics(split_learners(dataset_of(questions, outcomes, catalogue))).vocabulary, "easiness"
    )
    assert easiness[101] - easiness[100] > 1


def test_the_census_does_not_depend_on_the_blocks_beyond_rounding(in_blocks):
    dataset = simulate(100, 20_000, seed=0)
    whole, parts = (
        item_statistics(split_learners(one)).vocabulary for one in (dataset, in_blocks(dataset, 2))
    )
    assert parts.easiness == pytest.approx(whole.easiness, abs=0.05)
    rest = {name: [] for name in ("easiness", "discrimination", "part_effects", "tag_effects")}
    assert replace(parts, **rest) == replace(whole, **rest)


def test_a_base_keeps_its_places_and_its_answers_count():
    base = item_statistics(split_learners(simulate(100, 10_000, seed=0, questions=40))).vocabulary
    questions = np.tile(np.arange(30, 60), (4, 1))
    grown = item_statistics(split_learners(dataset_of(questions, questions % 2)), base).vocabulary
    assert grown.questions == [*base.questions, *map(str, range(40, 60))]
    assert (grown.tags, grown.lectures, grown.options) == (base.tags, base.lectures, base.options)
    assert figures(grown, "support")[35] == figures(base, "support")[35] + 4
    assert grown.easiness[:40] == pytest.approx(base.easiness, abs=0.3)


def test_a_new_question_follows_a_group_as_far_as_the_groups_questions_are_alike(tmp_path):
    """The templates' true effects run from -1.5 to 1.5, and the authors have none."""
    frame = log_with_signals(150, 40).with_columns(author=pl.col("content_id") * 7919 % 61 % 12)
    frame.write_csv(tmp_path / "log.csv")
    options = ReadOptions(pass_mark=0.5, question_attribute=("template", "author"))
    data = split_learners(open_log(tmp_path / "log.csv", options=options))
    effects = item_statistics(data, groups=options.question_attribute).vocabulary.group_effects
    slope = np.polyfit(np.linspace(-1.5, 1.5, 12), [effects["template"][str(n)] for n in range(12)], 1)[0]
    assert 0.7 < slope < 1.1
    assert np.std(list(effects["author"].values())) < 0.05
