from numpy.testing import assert_array_equal

from edformer.model.features.featuriser import Featuriser
from edformer.training.datasets.simulator import simulate
from edformer.training.fit.data.split import split_learners
from edformer.training.fit.measures import Measures


def finished(measures):
    return Featuriser(
        measures.spec, measures.vocabulary(), measures.catalogue, measures.features, measures.contexts()
    )


def test_a_lone_learner_is_served_the_inputs_that_they_were_trained_on():
    dataset = simulate(1, 600, seed=0, questions=40)
    measures, events = Measures.of(split_learners(dataset), True), dataset.block(0).events
    assert_array_equal(
        finished(measures).history_tokens(events), measures.for_network()[0].history_tokens(events)
    )


def test_with_two_learners_every_answer_is_measured():
    dataset = simulate(2, 600, seed=0, questions=40)
    measures = Measures.of(split_learners(dataset), True)
    assert sum(measures.vocabulary().support) == (dataset.block(0).events["outcome"] >= 0).sum()
