"""The answers that the trees learn from: all of a small log, and a random share of a large one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edformer.model.events import NO_TIME, UNKNOWN, Events, answered
from edformer.model.features.featuriser import Featuriser
from edformer.training.evaluation.scores import Array
from edformer.training.fit.data.split import SplitDataset

MODELS = 5  # each leaves out its share of the folds
MOST_ROWS = 1_000_000
# This share of the answers is repeated without times, and as many without attributes: clients may omit them.
BARE_SHARE = 0.03


class Sample(NamedTuple):
    tokens: Array
    outcomes: Array
    folds: Array


def draw_sample(data: SplitDataset, featurisers: Sequence[Featuriser], seed: int) -> Sample:
    """`featurisers` has one for each fold."""
    random, share = np.random.default_rng([seed, 1]), min(1, MOST_ROWS / data.new_events)
    room = 2 * min(data.new_events, MOST_ROWS)  # pages that are never written take no memory
    tokens = np.empty((room, len(featurisers[0].spec.columns)), np.float32)
    sample, size = Sample(tokens, np.empty(room, np.int8), np.empty(room, np.int8)), 0
    places, attributes = np.empty(room, np.int32), featurisers[0].attributes
    for log, split in data:
        for learner, fold in enumerate(split.folds.tolist()):
            events = attributes.history(log, learner)
            new = answered(events) & (np.arange(len(events)) >= split.learnt[learner])
            versions = [(events, share)]
            if (events["time"] != NO_TIME).any() or (events["prior_elapsed"] >= 0).any():
                versions.append((_untimed(events), share * BARE_SHARE))
            if attributes.attributes:
                versions.append((attributes.alike(log.history(learner)), share * BARE_SHARE))
            for version, chance in versions:
                rows = np.flatnonzero(new & (random.random(len(events)) < chance))
                if len(rows):
                    own, size = slice(size, size + len(rows)), size + len(rows)
                    sample.tokens[own] = featurisers[fold].tokens_at(version, rows)
                    sample.outcomes[own], sample.folds[own] = events["outcome"][rows], fold
                    places[own] = rows
    sample = Sample(*(column[:size] for column in sample))
    if not sample.folds.any():
        # A lone learner's folds are stretches of their history. The first is the latest, which validates.
        sample.folds[:] = MODELS * np.argsort(np.argsort(-places[:size], kind="stable")) // size
    return sample


def _untimed(events: Events) -> Events:
    events = events.copy()
    events["time"], events["prior_elapsed"], events["prior_explanation"] = NO_TIME, np.nan, UNKNOWN
    return events
