from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edformer.model.attributes import END_TIME
from edformer.model.catalogue import Catalogue, Content
from edformer.model.events import NO_TIME, QUESTION, UNKNOWN, blank_events, container_starts
from edformer.model.features.attribute_inputs import Attribute
from edformer.model.features.featuriser import FeatureSettings, Featuriser
from edformer.model.features.own_inputs import specification
from edformer.model.features.running import RunningScan
from edformer.training.fit.items.statistics import EMPTY
from tests.harness.histories import invented

ATTRIBUTES = [
    Attribute("hints", False, (), (0.0,), (1.0,)),
    Attribute("action", False, ("hint", "answer"), (0.5, 0.5), (0.5, 0.5)),
    Attribute(None, False, (), (0.0,), (1.0,)),
    Attribute("device", True, ("phone", "laptop"), (0.5, 0.5), (0.5, 0.5)),
    Attribute("limit", True, (), (0.0,), (1.0,)),
]
SPEC = specification(attributes=ATTRIBUTES, groups=["template"])
CATALOGUE = Catalogue(
    {
        str(n): Content(None, (str(n % 3), "3")[: n % 4], attributes={"template": n % 7} if n < 60 else None)
        for n in range(64)
    }
)
VOCABULARY = replace(EMPTY, tags=list("0123"), tag_effects=[0.0] * 4, group_effects={"template": {"1": 0.5}})


def featuriser(**settings):
    return Featuriser(SPEC, VOCABULARY, CATALOGUE, FeatureSettings(**settings))


def drawn(count, seed):
    """Each attribute's values, and the scores under None. No two seeds in a row share a value."""
    random, turn = np.random.default_rng(0), np.arange(count) + seed
    return {
        "hints": (random.integers(4, size=count) + seed).tolist(),
        "action": [("hint", "answer")[n % 2] for n in turn],
        None: (turn % 5 / 4).tolist(),
        "device": [("phone", "laptop")[n % 2] for n in turn],
        "limit": (turn % 7).tolist(),
    }


def described(events, values):
    given = [{name: own[at] for name, own in values.items() if name} for at in range(len(events))]
    return featuriser().attributes.added_to(events, values.get(None, [np.nan] * len(events)), given)


def asked(*contents):
    events = blank_events(len(contents))
    events["content"], events["outcome"] = contents, 1
    return events


def column(name, events, values, **settings):
    return featuriser(**settings).history_tokens(described(events, values))[:, SPEC.index(name)]


@pytest.mark.parametrize("attribute", ATTRIBUTES, ids=lambda one: str(one.name))
def test_an_attribute_reaches_only_its_own_row_or_only_later_containers(attribute):
    events, values, others = invented(120)[0], drawn(120, 0), drawn(120, 1)
    tokens, container = (
        featuriser().history_tokens(described(events, values)),
        container_starts(events).cumsum(),
    )
    for at in range(110):
        own = values[attribute.name].copy()
        own[at] = others[attribute.name][at]
        other = featuriser().history_tokens(described(events, values | {attribute.name: own}))
        changed = np.flatnonzero((other != tokens).any(1))
        if attribute.before:
            assert changed.tolist() == [at] * (events["kind"][at] == QUESTION).item()
        else:
            assert (container[changed] > container[at]).all()
            assert len(changed) > 0 if events["outcome"][at] != UNKNOWN else not len(changed)


def test_the_record_in_a_group_shows_no_outcome_of_its_own_container_or_later():
    events = described(invented(120)[0], drawn(120, 0))
    tokens, starts = featuriser().history_tokens(events), np.flatnonzero(container_starts(events))
    for start, stop in pairwise(starts):
        changed = events.copy()
        changed["outcome"][start:] = np.where(events["kind"] == QUESTION, events["outcome"] != 1, UNKNOWN)[
            start:
        ]
        assert_array_equal(featuriser().history_tokens(changed)[:stop], tokens[:stop])


def test_running_figures_are_kept_overall_by_skill_and_by_question():
    events, hints = asked(1, 5, 13, 1), np.expm1([1.0, 2.0, 3.0, 4.0]).tolist()  # 1 and 13 share their tag
    figures = {
        name: column(f"attribute 'hints'.{name}", events, {"hints": hints}).tolist()
        for name in ("overall.last", "overall.mean", "skill.last", "skill.mean", "question.last")
    }
    assert figures == {
        "overall.last": pytest.approx([0, 1, 2, 3]),
        "overall.mean": pytest.approx([0, 1 / 2, 3 / 3, 6 / 4]),
        "skill.last": pytest.approx([0, 0, 1, 3]),
        "skill.mean": pytest.approx([0, 0, 1 / 2, 4 / 3]),
        "question.last": pytest.approx([0, 0, 0, 1]),
    }


def test_a_new_question_starts_from_its_group_and_sees_the_learners_record_there():
    events = asked(1, 8, 2, 15, 9, 60, 61)  # only template 1 was met in training, and the last two have none
    assert column("easiness", events, {}).tolist() == [0.5, 0.5, 0, 0.5, 0, 0, 0]
    assert column("group 'template'.answered", events, {}).tolist() == [0, 1, 0, 2, 1, 0, 0]


@pytest.mark.parametrize(
    ("end", "spent", "current_gap", "seen"),
    [
        (None, np.nan, True, True),
        (60_000, 60_400, True, True),  # times are often rounded to seconds
        (90_000, np.nan, True, False),
        (90_000, np.nan, False, False),
        (None, 90_000, True, False),
        (None, 90_000, False, True),  # these times mark the answers, so the first step had ended
    ],
)
def test_steps_that_overlapped_do_not_see_each_others_attributes(end, spent, current_gap, seen):
    events = asked(1, 1)
    events["time"], events["prior_elapsed"][1] = [0, 60_000], spent
    one, other = (
        featuriser(current_gap=current_gap).history_tokens(described(events, drawn(2, n) | fixed))
        for n in (0, 1)
        for fixed in [{END_TIME: [end, None], "device": [None] * 2, "limit": [None] * 2}]
    )
    assert (one != other).any(1).tolist() == [False, seen]


def test_a_value_means_the_same_however_it_is_spelt_and_nonsense_counts_as_missing():
    spellings = [1, 1.0, "1", " 1.0", True, "TRUE", None, "many", "nan", "1e999", -1e300]
    shown = column("attribute 'limit'", asked(*[1] * len(spellings)), {"limit": spellings})
    assert shown.tolist() == pytest.approx([np.log(2)] * 6 + [0] * 4 + [-5])
    devices = ["phone", "Phone ", "laptop", "tablet", None]
    assert column("attribute 'device'='phone'", asked(*[1] * 5), {"device": devices}).tolist() == [
        1,
        1,
        -1,
        -1,
        0,
    ]


def test_extreme_times_give_finite_inputs():
    events = asked(1, 1, 1, 1)
    events["time"] = 2**63 - 1, NO_TIME + 1, NO_TIME, 0
    values = drawn(4, 0) | {END_TIME: [-1e308, 1e308, 5, "never"]}
    assert np.isfinite(featuriser().history_tokens(described(events, values))).all()


@pytest.mark.parametrize("seed", range(2))
def test_a_running_scan_gives_the_same_bits_as_a_whole_one(seed):
    plain, random, model = invented(600, seed)[0], np.random.default_rng(seed), featuriser()
    ends = (plain["time"] + random.choice([1000, 30_000], 600)).tolist()
    events = described(plain, drawn(600, seed) | {END_TIME: ends})
    candidates = model.attributes.alike(asked(7, 61, 999), {"device": "phone"})
    scan, size = RunningScan.of(model, events), 0
    while (size := size + random.choice([1, 1, 3, 40])) <= len(events):
        assert_array_equal(scan.tokens(size - 1, size), model.history_tokens(events[:size])[-1:])
        alone = [model.history_tokens(np.append(events[:size], one))[-1] for one in candidates]
        assert_array_equal(scan.candidates(size, candidates), alone)
    assert scan.base.counted > 300
