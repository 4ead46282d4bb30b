"""What is known of each question's easiness before a log is read.

A question's easiness is normal around what its groups suggest: the level of all questions, plus the effect of
its part, plus the mean effect of its tags, plus the effect of each of its attributes' values. A model's own
answers are evidence too, which is summed up as a normal likelihood, so they count once however often new
answers are measured.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from edformer.model.catalogue import Catalogue, Content
from edformer.model.difficulty import QUESTION_PRIOR, USUAL_EASINESS
from edformer.model.features.vocabulary import Vocabulary
from edformer.training.evaluation.scores import Array, sigmoid

# The precisions of normal priors, in logits.
LEVEL_PRIOR = 1.0
GROUP_PRIOR = 8.0


@dataclass(frozen=True)
class Prior:
    listed: Vocabulary  # with the base model's figures, and 0 for any question that it lacks
    suggested: Array  # by question: what its groups and its author suggest, by the effects in `listed`
    groups: sparse.csr_array  # [questions, effects]: how much of each effect a question has
    effects: Array  # the effects in `listed`: the level's, then the parts', the tags' and the attributes'
    information: Array  # by question: the precision of the model's own answers
    total: Array  # that precision times the easiness that those answers alone suggest
    # By attribute: the share of the variance between questions that those with one value have in common.
    likeness: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, listed: Vocabulary, catalogue: Catalogue) -> Self:
        """`listed` may name more questions, parts and tags than it has figures for."""
        count, contents = len(listed.questions), [catalogue.questions.get(id_) for id_ in listed.questions]
        parts = _shares(listed.parts, [[(content or Content()).part] for content in contents])
        tags = _shares(listed.tags, [(content or Content()).tags for content in contents])
        others = [
            _shares(list(values), [[(content or Content()).group(name)] for content in contents])
            for name, values in listed.group_effects.items()
        ]
        groups = sparse.hstack([sparse.csr_array(np.ones((count, 1))), parts, tags, *others], "csr")
        listed = replace(
            listed,
            easiness=_padded(listed.easiness, count),
            raw_easiness=_padded(listed.raw_easiness, count),
            discrimination=_padded(listed.discrimination, count),
            support=[*listed.support, *[0] * (count - len(listed.support))],
            part_effects=_padded(listed.part_effects, len(listed.parts)),
            tag_effects=_padded(listed.tag_effects, len(listed.tags)),
        )
        support, easiness = np.array(listed.support), np.array(listed.easiness)
        effects = np.zeros(groups.shape[1])
        if support.any():  # an untrained model's effects come from an earlier measuring of the same answers
            of_values = (effect for values in listed.group_effects.values() for effect in values.values())
            level = listed.default_easiness - USUAL_EASINESS
            effects[:] = level, *listed.part_effects, *listed.tag_effects, *of_values
        authored = np.array([listed.authored.get(id_, 0.0) for id_ in listed.questions])
        suggested = USUAL_EASINESS + authored + groups @ effects
        share = sigmoid(np.array(listed.raw_easiness))
        information = support * share * (1 - share)
        total = (support > 0) * (information * easiness + QUESTION_PRIOR * (easiness - suggested))
        return cls(listed, suggested, groups, effects, information, total)

    @property
    def trained(self) -> bool:
        return bool(self.information.any())

    @property
    def easiness(self) -> Array:
        """Each question's easiness, before any new answers are counted."""
        return (self.total + QUESTION_PRIOR * self.suggested) / (self.information + QUESTION_PRIOR)

    @property
    def effect_precisions(self) -> Array:
        """The precision of a normal prior on the change that answers make to each effect."""
        precisions = [LEVEL_PRIOR, *[GROUP_PRIOR] * (len(self.listed.parts) + len(self.listed.tags))]
        for name, values in self.listed.group_effects.items():
            share = self.likeness.get(name)
            precisions += [QUESTION_PRIOR * (1 - share) / share if share else GROUP_PRIOR] * len(values)
        return np.array(precisions)

    def with_fixed_effects(self) -> Self:
        """The prior with its groups' effects fixed, so that answers move only their own question."""
        return replace(self, groups=self.groups * 0)


def _padded(values: Sequence[float], size: int) -> list[float]:
    return [*values, *[0.0] * (size - len(values))]


def _shares(names: Sequence[str], groups_of_questions: Sequence[Sequence[str | None]]) -> sparse.csr_array:
    """[questions, names]. A question is shared evenly between those of its groups that are named."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
    own = [[numbers[name] for name in dict.fromkeys(some) if name in numbers] for some in groups_of_questions]
    sizes = np.array([len(some) for some in own], np.int64)
    columns = np.array([number for some in own for number in some], np.int64)
    shares = (1 / sizes.clip(1)).repeat(sizes)
    return sparse.csr_array((shares, columns, np.append(0, sizes.cumsum())), (len(own), len(names)))
