import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edformer.events import QUESTION, UNKNOWN, blank_events, container_starts
from edformer.features.featuriser import NO_CELLS, FeatureSettings, Featuriser, Stretch
from edformer.features.fingerprints import fingerprints
from edformer.features.passage import BOOKMARK_BYTES, passage
from edformer.features.window import anchor
from edformer.logs.simulator import simulate
from edformer.training.data.split import split_learners
from edformer.training.items.statistics import item_statistics

DATASET = simulate(20, 4000, seed=0, questions=60)
LOG = DATASET.block(0)
EVENTS = LOG.history(np.diff(LOG.offsets).argmax())[:300]


@pytest.fixture(scope="module")
def featuriser():
    return Featuriser(
        item_statistics(split_learners(DATASET)).vocabulary, DATASET.catalogue, FeatureSettings()
    )


def as_stored(featuriser, events):
    """As a store gives it: the old events summed up, with a question's cell only once the tail has it."""
    starts = np.flatnonzero(container_starts(events)[: anchor(len(events) - 1) + 1])
    start = int(starts[-2]) if len(starts) > 1 else 0
    cells = featuriser.cells(Stretch(events[:start], NO_CELLS))
    met = [cells[cells["key"] == question] for question in dict.fromkeys(events["content"][start:].tolist())]
    return Stretch(events[start:], np.concatenate([cells[cells["key"] < 0], *met]), start)


def check(featuriser, events, bookmark, stop):
    first = anchor(len(events) - 1)
    expected = featuriser.history_tokens(events)[first:stop]
    made = passage(featuriser, as_stored(featuriser, events), first, stop, bookmark)
    assert (made.size, made.fingerprints) == (len(expected), fingerprints(expected))
    for skipped in 0, made.size - len(made.newest), made.size - 1:
        assert_array_equal(made.tokens(skipped), expected[skipped:])
    return made


def test_a_growing_history_makes_only_its_newest_tokens(featuriser):
    bookmark, made_tokens = None, []
    for size in range(1, len(EVENTS) + 1):
        events = EVENTS[:size].copy()
        events["outcome"][np.flatnonzero(container_starts(events))[-1] :] = UNKNOWN
        made = check(featuriser, events, bookmark, size)
        bookmark = made.bookmark
        made_tokens.append(len(made.newest))
    assert len(made_tokens) == 300
    assert sum(count > 12 for count in made_tokens) == 3  # the moves of the anchor


@pytest.mark.parametrize("seed", range(4))
def test_no_change_to_a_history_makes_a_bookmark_give_other_tokens(featuriser, seed):
    random, events, bookmark = np.random.default_rng(seed), EVENTS[:100].copy(), None
    for event in EVENTS[100:]:
        events = np.append(events, event)
        if random.random() < 0.5:
            at = len(events) - random.integers(1, random.choice([4, len(events)]))
            match random.integers(4):
                case 0 if events["kind"][at] == QUESTION:
                    events["outcome"][at] = random.integers(-1, 2)
                case 1:
                    events["container"][at] = events["container"][at - 1]
                case 2:
                    events = np.delete(events, at)
                case 3:
                    events["option"][at] = random.integers(4)
        bookmark = check(featuriser, events, bookmark, len(events) - random.integers(3)).bookmark


def test_an_event_that_is_sent_again_gets_no_token_from_beyond_it(featuriser):
    bookmark = check(featuriser, EVENTS[:100], None, 100).bookmark
    made = check(featuriser, EVENTS[:120], bookmark, bookmark.place - 1)
    assert made.size == bookmark.place - 1


def test_another_featurisers_bookmark_is_ignored(featuriser):
    vocabulary = item_statistics(split_learners(DATASET)).vocabulary
    other = Featuriser(vocabulary, DATASET.catalogue, FeatureSettings(current_gap=False))
    bookmark = check(other, EVENTS[:100], None, 100).bookmark
    assert len(check(featuriser, EVENTS[:101], bookmark, 101).newest) == 101


def test_a_bookmark_is_kept_only_within_its_limit(featuriser):
    kept = []
    for size in 100, 1000, 2000:  # a container that never ends stays whole in the tail
        events = blank_events(size)
        events["container"][1:] = 5
        bookmark = passage(featuriser, Stretch(events, NO_CELLS), anchor(size - 1), size, None).bookmark
        kept.append(bookmark is not None)
        assert sum(len(part) for part in bookmark or () if isinstance(part, bytes)) <= BOOKMARK_BYTES
    assert kept == [True, True, False]
