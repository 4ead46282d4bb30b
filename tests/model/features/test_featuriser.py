from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edformer.model.catalogue import Content
from edformer.model.events import LECTURE, NO_TIME, QUESTION, UNKNOWN, blank_events, container_starts
from edformer.model.features import inputs as t
from edformer.model.features.featuriser import FeatureSettings, Featuriser
from edformer.model.features.own_inputs import specification
from edformer.model.features.running import RunningScan
from edformer.model.features.window import WindowRule
from edformer.model.ids import NO_ID
from edformer.training.datasets.simulator import simulate
from edformer.training.fit.data.split import split_learners
from edformer.training.fit.items.statistics import item_statistics
from edformer.training.fit.measures import Measures

SPEC = specification()
DATASET = simulate(20, 3000, seed=0, questions=60)


@pytest.fixture(scope="module")
def vocabulary():
    return item_statistics(split_learners(DATASET)).vocabulary


@pytest.fixture(scope="module")
def contexts():
    return Measures.of(split_learners(DATASET), current_gap=True).contexts()


@pytest.fixture(scope="module")
def featuriser(vocabulary, contexts):
    return Featuriser(SPEC, vocabulary, DATASET.catalogue, FeatureSettings(), contexts)


@pytest.fixture(scope="module")
def events():
    """A history with containers, lectures, repeats, pending answers and an unknown question."""
    log = DATASET.block(0)
    events = log.history(np.diff(log.offsets).argmax())[:200].copy()
    events["outcome"][::17] = UNKNOWN
    events["content"][np.flatnonzero(events["kind"] == QUESTION)[30]] = 9999
    assert len(events) == 200
    assert (events["kind"] == LECTURE).any()
    assert not container_starts(events).all()
    return events


def containers(events):
    starts = np.flatnonzero(container_starts(events)).tolist()
    return list(zip(starts, [*starts[1:], len(events)], strict=True))


def asked(contents, outcomes):
    events = blank_events(len(contents))
    events["content"], events["outcome"] = contents, outcomes
    return events


def test_a_token_shows_no_outcome_of_its_own_container_or_later_but_does_show_earlier_ones(
    featuriser, events
):
    tokens = featuriser.history_tokens(events)
    for start, stop in containers(events)[:-1]:
        changed = events.copy()
        later = changed[start:]
        later["outcome"] = np.where(later["kind"] == QUESTION, later["outcome"] != 1, UNKNOWN)
        later["option"] = (later["option"] + 1) % 4
        other = featuriser.history_tokens(changed)
        assert_array_equal(other[:stop], tokens[:stop])
        assert events["kind"][start] == LECTURE or (other[stop] != tokens[stop]).any()


def test_a_token_does_not_depend_on_the_rest_of_its_container(featuriser, events):
    tokens = featuriser.history_tokens(events)
    for stop in range(1, len(events)):
        assert_array_equal(featuriser.history_tokens(events[:stop]), tokens[:stop])


@pytest.mark.parametrize("lectures", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_running_scan_gives_the_same_bits_whatever_is_asked_and_changed(
    vocabulary, contexts, events, seed, lectures
):
    featuriser = Featuriser(SPEC, vocabulary, DATASET.catalogue, FeatureSettings(lectures=lectures), contexts)
    events, random = np.tile(events, 3), np.random.default_rng(seed)
    events["container"][20:27], events["container"][240:370] = 1 << 40, 1 << 41
    scan, size = RunningScan.of(featuriser, events), 0
    while (size := size + random.choice([1, 1, 1, 3, 40])) <= len(events):
        if random.random() < 0.2:
            changed = max(0, size - random.choice([1, 2, 30, 300]))
            events[["content", "container"]][changed] = random.integers(60), events["container"][changed - 1]
            scan.rewind(changed)
        stop = size if random.random() < 0.9 else random.integers(1, size + 1)
        first = max(SPEC.window.anchor(stop - 1), stop - random.choice([1, 1, 5, 128]))
        assert_array_equal(scan.tokens(first, stop), featuriser.history_tokens(events[:stop])[first:])
        if random.random() < 0.3:
            expected = featuriser.history_tokens(np.append(events[:size], asked([7], UNKNOWN)))[-1:]
            assert_array_equal(scan.candidates(size, asked([7], UNKNOWN)), expected)
    assert scan.base.counted > 300


def test_a_new_event_reads_only_its_own_container_and_the_one_before(featuriser, events):
    events, read = np.tile(events, 50), []
    events["container"] = NO_ID
    scan = RunningScan(featuriser, lambda start, stop: read.append(stop - start) or events[start:stop])
    scan.tokens(9000, 9001)
    read.clear()
    for index in range(9001, 9641):
        scan.tokens(index, index + 1)
    assert (np.median(read), max(read) < 200) == (3, True)


def test_each_candidate_gets_the_token_it_would_have_if_it_came_next(featuriser, events):
    candidates = asked([*range(60), 9999, 123_456], UNKNOWN)
    together = RunningScan.of(featuriser, events).candidates(200, candidates)
    alone = [featuriser.history_tokens(np.append(events, candidate))[-1] for candidate in candidates]
    assert_array_equal(together, alone)


def test_without_the_current_gap_a_token_ignores_its_own_time(vocabulary, featuriser, events):
    blind = Featuriser(SPEC, vocabulary, DATASET.catalogue, FeatureSettings(current_gap=False))
    start, stop = containers(events)[40]
    later = events.copy()
    later["time"][start:] += 5_000_000
    assert_array_equal(blind.history_tokens(later)[:stop], blind.history_tokens(events)[:stop])
    assert (blind.history_tokens(later)[stop] != blind.history_tokens(events)[stop]).any()
    assert (
        featuriser.history_tokens(later)[start, SPEC.index("gap")]
        > featuriser.history_tokens(events)[start, SPEC.index("gap")]
    )


def test_extreme_and_backward_times_give_finite_counts_that_are_never_negative(featuriser):
    events = asked([1] * 6, 1)
    events["time"] = [2**63 - 1, NO_TIME + 1, NO_TIME, 0, 2**63 - 1, -5]
    events["prior_elapsed"] = [np.nan, np.inf, -1, 3e38, 0, 1]
    tokens = featuriser.history_tokens(events)
    assert np.isfinite(tokens).all()
    assert (SPEC.split(tokens)[0] >= 0).all()


def test_counts_are_of_earlier_containers_and_leave_out_pending_answers(featuriser):
    events = asked([1, 2, 3, 1, 4], [1, 0, UNKNOWN, 1, 0])
    events["container"] = [7, 7, NO_ID, 7, 3]
    tokens = featuriser.history_tokens(events)
    assert tokens[:, SPEC.index("overall.answered")].tolist() == [0, 0, 2, 2, 3]
    assert tokens[:, SPEC.index("overall.correct")].tolist() == [0, 0, 1, 1, 2]
    assert tokens[:, SPEC.index("previous_outcome")].tolist() == [
        t.NOTHING,
        t.NOTHING,
        t.WRONG,
        t.PENDING,
        t.RIGHT,
    ]


def test_ratings_follow_outcomes_and_repeats_are_judged_apart_from_first_attempts(featuriser):
    assert (np.diff(featuriser.history_tokens(asked(range(5), 1))[:, SPEC.index("rating")]) > 0).any()
    assert featuriser.history_tokens(asked(range(5), 0))[-1, SPEC.index("rating")] < 0
    corrects_mistakes = featuriser.history_tokens(asked([1, 1, 2, 2, 3, 3, 4], [0, 1, 0, 1, 0, 1, UNKNOWN]))
    first, soon_after_wrong, *others = corrects_mistakes[-1, SPEC.index("attempt_1.ability") :][: t.ATTEMPTS]
    assert first < 0 < soon_after_wrong
    assert others == [0, 0, 0]


def test_lectures_and_questions_have_separate_ids_and_unknown_ones_have_their_own_rows(featuriser):
    events = asked([3, 3, 9999, 9999], UNKNOWN)
    events["kind"] = [QUESTION, LECTURE, QUESTION, LECTURE]
    question, lecture, *unknown = featuriser.history_tokens(events)[:, SPEC.index("content")]
    assert t.FIRST_CONTENT <= question < lecture
    assert unknown == [t.UNKNOWN_QUESTION, t.UNKNOWN_LECTURE]


def test_a_question_that_only_the_catalogue_lists_keeps_its_part_and_tags(vocabulary):
    added = {"777": Content(vocabulary.parts[1], (vocabulary.tags[2], "a new tag"), 0)}
    catalogue = replace(DATASET.catalogue, questions=DATASET.catalogue.questions | added)
    featuriser = Featuriser(SPEC, vocabulary, catalogue, FeatureSettings())
    (token,) = featuriser.tag_sets.listed(featuriser.history_tokens(asked([777], UNKNOWN)))
    content, part, tags = map(SPEC.index, ("content", "part", "tags"))
    assert token[[content, part, tags, tags + 1]].tolist() == [t.UNKNOWN_QUESTION, 2, 3, 0]
    assert featuriser.knows(777)
    assert not featuriser.knows(778)


def test_the_stamp_or_the_marks_change_with_whatever_changes_the_cells(vocabulary, featuriser):
    def identity(spec, vocabulary):
        one = Featuriser(spec, vocabulary, DATASET.catalogue, FeatureSettings())
        return one.stamp, one.marks(asked([41], 1))

    harder = replace(vocabulary, easiness=[value - 1 for value in vocabulary.easiness])
    usual = featuriser.stamp, featuriser.marks(asked([41], 1))
    assert identity(SPEC, vocabulary) == usual
    assert identity(SPEC, harder) != usual
    assert identity(replace(SPEC, window=WindowRule(256, 64)), vocabulary) != usual


def test_a_question_without_answers_starts_from_its_skill(vocabulary):
    hard, easy = np.argsort(vocabulary.tag_effects)[[0, -1]]
    added = {str(777 + n): Content(tags=(vocabulary.tags[tag],)) for n, tag in enumerate([hard, easy])}
    catalogue = replace(DATASET.catalogue, questions=DATASET.catalogue.questions | added)
    effects = np.array(vocabulary.tag_effects)[[hard, easy]]
    assert effects[0] < 0 < effects[1]
    tokens = Featuriser(SPEC, vocabulary, catalogue, FeatureSettings()).history_tokens(asked([777, 778], 1))
    assert tokens[:, SPEC.index("easiness")] == pytest.approx(vocabulary.default_easiness + effects)


def test_patterns_streaks_and_fading_counts_follow_the_answers(featuriser):
    events = asked([1] * 6, [1, 0, 0, 1, 1, UNKNOWN])
    events["time"] = np.array([0, 1, 2, 3, 5, 6]) * 3_600_000
    token = dict(
        zip([column.name for column in SPEC.columns], featuriser.history_tokens(events)[-1], strict=True)
    )
    assert token["question.recent"] == 1 / 2 + 1 / 4 - 1 / 8 - 1 / 16 + 1 / 32
    assert token["question.streak"] == pytest.approx(2 / 6)
    assert token["question.interval"] == 7200
    assert token["question.last_hour"] == pytest.approx(np.exp(-np.array([6, 5, 4, 3, 1])).sum())
    assert (token["run.answered"], token["run.goes_on"], token["order"]) == (5, 1, 5)


@pytest.mark.parametrize(
    ("signal", "field", "blank"),
    [
        ("times", "time", NO_TIME),
        ("elapsed", "prior_elapsed", np.nan),
        ("explanations", "prior_explanation", UNKNOWN),
        ("chosen_options", "option", UNKNOWN),
    ],
)
def test_a_signal_that_training_never_saw_changes_no_token(
    vocabulary, contexts, featuriser, events, signal, field, blank
):
    deaf = Featuriser(SPEC, vocabulary, DATASET.catalogue, FeatureSettings(**{signal: False}), contexts)
    without = events.copy()
    without[field] = blank
    assert_array_equal(deaf.history_tokens(events), featuriser.history_tokens(without))
    assert (featuriser.history_tokens(events) != featuriser.history_tokens(without)).any()


def test_lectures_that_training_never_saw_change_no_questions_token(vocabulary, contexts, featuriser, events):
    deaf = Featuriser(SPEC, vocabulary, DATASET.catalogue, FeatureSettings(lectures=False), contexts)
    questions = events["kind"] == QUESTION
    assert_array_equal(deaf.history_tokens(events)[questions], featuriser.history_tokens(events[questions]))
