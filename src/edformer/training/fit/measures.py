"""All that is measured on a log before the network trains, for the finished model and for each fold."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edformer.model.catalogue import Catalogue
from edformer.model.dataset import Dataset, blocks
from edformer.model.features.contexts import NO_CONTEXTS, Contexts
from edformer.model.features.featuriser import FeatureSettings, Featuriser
from edformer.model.features.own_inputs import specification
from edformer.model.features.specification import Specification
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.folder.contents import ModelFolder
from edformer.model.skills.learning import Learning
from edformer.training.datasets.attribute_survey import AttributeSurvey, described
from edformer.training.datasets.notes import Warn
from edformer.training.fit.data.split import FOLDS, SplitDataset, groups_outside
from edformer.training.fit.items.contexts import ContextSums, sum_contexts
from edformer.training.fit.items.scoring import fit_scoring
from edformer.training.fit.items.signals import feature_settings
from edformer.training.fit.items.statistics import EMPTY, ItemStatistics, item_statistics
from edformer.training.fit.skills import fit_learning

UNMET_SHARE = 0.03  # the share of questions that each fold's trees see as if they were new


@dataclass(frozen=True)
class Measures:
    spec: Specification
    features: FeatureSettings
    catalogue: Catalogue
    statistics: ItemStatistics
    context_sums: ContextSums
    served: list[int]  # the groups of answers that the finished model's figures rest on

    @classmethod
    def of(
        cls,
        data: SplitDataset,
        current_gap: bool,
        base: ModelFolder | None = None,
        say: Warn = lambda message: None,
    ) -> Self:
        spec, catalogue = base.spec if base else _specification(data.dataset, say), data.dataset.catalogue
        features = feature_settings(data.dataset, current_gap, base.features if base else None)
        statistics = item_statistics(data, base.vocabulary if base else EMPTY, spec.groups)
        featuriser = Featuriser(spec, statistics.vocabulary, catalogue, features)
        sums = sum_contexts(data, featuriser, statistics.ratings, base.contexts if base else NO_CONTEXTS)
        # A lone learner is trained on without figures, and must be served so, or their record counts twice.
        is_lone = not statistics.sums[others := groups_outside(0, held_out=True)].any()
        return cls(spec, features, catalogue, statistics, sums, others if is_lone else list(range(2 * FOLDS)))

    def contexts(self) -> Contexts:
        """The finished model's."""
        return self.context_sums.of_groups(self.served)

    def vocabulary(self) -> Vocabulary:
        """The finished model's."""
        vocabulary = self.statistics.of_groups(self.served)
        if any(one.name is None for one in self.spec.attributes):
            return replace(vocabulary, scoring=fit_scoring(self.statistics, vocabulary.scoring))
        return vocabulary

    def learning(self, data: SplitDataset, base: ModelFolder | None) -> Learning:
        folds = [
            self.statistics.of_groups(groups_outside(fold, held_out=True), None) for fold in range(FOLDS)
        ]
        before = base.learning if base else Learning()
        return fit_learning(data, self.statistics.of_groups(self.served), folds, self.features, before)

    def for_network(self) -> list[Featuriser]:
        """A featuriser for each fold, measured without that fold and without the validation answers.

        The network knows questions by their ids, so it could learn the validation answers from the figures of
        the other folds.
        """
        return [self._featuriser(groups_outside(fold, held_out=False)) for fold in range(FOLDS)]

    def for_trees(self, seed: int) -> list[Featuriser]:
        """A featuriser for each fold, measured without that fold, and with a few questions unmeasured."""
        draws = np.random.default_rng([seed, 2]).random((FOLDS, len(self.statistics.vocabulary.questions)))
        return [
            self._featuriser(groups_outside(fold, held_out=True), draws[fold] < UNMET_SHARE)
            for fold in range(FOLDS)
        ]

    def _featuriser(self, groups: list[int], unmet: np.ndarray | None = None) -> Featuriser:
        vocabulary = self.statistics.of_groups(groups, unmet)
        return Featuriser(
            self.spec, vocabulary, self.catalogue, self.features, self.context_sums.of_groups(groups)
        )


def _specification(dataset: Dataset, say: Warn) -> Specification:
    survey = AttributeSurvey()
    for log in blocks(dataset):
        survey.add(log)
    attributes, groups = (
        survey.attributes(dataset.roles, say),
        survey.groups(dataset.catalogue, dataset.roles, say),
    )
    for name, use in described(attributes, groups).items():
        say(f"The model reads {name}: {use}")
    return specification(attributes=attributes, groups=groups)
