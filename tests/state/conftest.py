"""A featuriser with invented figures, so that these tests need no trained model."""

import numpy as np
import pytest

from edformer.model.catalogue import Catalogue, Content
from edformer.model.features.featuriser import FeatureSettings, Featuriser
from edformer.model.features.own_inputs import specification
from edformer.model.features.vocabulary import Vocabulary


@pytest.fixture(scope="session")
def featuriser_with():
    def make(seed=0, spec=None, tags_of_first=2):
        questions, tags = list(map(str, range(60))), [f"tag {number}" for number in range(500)]
        listed = {
            id_: Content("ab"[n % 2], (tags[n % 7], tags[7 + n % 3]), n % 4)
            for n, id_ in enumerate(questions)
        }
        listed["0"] = Content("a", tuple(tags[:tags_of_first]), 0)
        easiness = np.random.default_rng(seed).normal(size=60).tolist()
        vocabulary = Vocabulary(
            questions,
            [],
            ["a", "b"],
            tags,
            4,
            easiness,
            easiness,
            [0.0] * 60,
            [9] * 60,
            0.1,
            [0.2, -0.2],
            [0.0] * 500,
        )
        catalogue = Catalogue(listed, {"3": Content("b", (tags[3],))})
        return Featuriser(spec or specification(), vocabulary, catalogue, FeatureSettings())

    return make


@pytest.fixture(scope="session")
def featuriser(featuriser_with):
    return featuriser_with()
