import numpy as np

from edformer.model.blocks import digest_of
from edformer.model.catalogue import Catalogue, Content
from edformer.model.dataset import LoadedDataset
from edformer.model.events import Log, blank_events
from edformer.model.skills.learning import Learning
from edformer.model.skills.odds import sigmoid
from edformer.training.fit.data.split import split_learners
from edformer.training.fit.measures import Measures


def test_the_fit_finds_which_skills_are_learnt_quickly_and_outlasts_its_file():
    random, rates, events = np.random.default_rng(0), np.array([0.0, 0.1, 0.3]), blank_events(300 * 36)
    skills = random.permuted(np.tile(np.arange(3).repeat(12), (300, 1)), axis=1)
    before = sum((skills == one) * (skills == one).cumsum(1) for one in range(3))
    chances = sigmoid(random.normal(-1, 0.5, (300, 1)) + rates[skills] * before).ravel()
    events["row"], events["outcome"] = np.arange(len(events)), random.random(len(events)) < chances
    events["content"] = 100 * skills.ravel() + random.integers(40, size=len(events))
    log = Log(list(map(str, range(300))), np.arange(0, len(events) + 1, 36), events, {})
    catalogue = Catalogue(
        {str(code): Content(tags=(str(code // 100),)) for code in np.unique(events["content"])}
    )
    data = split_learners(LoadedDataset(log, catalogue, digest_of([log])))
    learning = Measures.of(data, True).learning(data, None)
    assert 2 * learning.rates["0"] < learning.rates["1"] < learning.rates["2"] / 1.5
    assert Learning.from_json(learning.to_json()) == learning
