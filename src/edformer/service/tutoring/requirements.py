"""Which skills a learner may not begin yet."""

import numpy as np

from edformer.model.skills.curriculum import Curriculum
from edformer.model.skills.odds import Array
from edformer.service.tutoring.standing import MASTERED, Standing

BEGUN = 3  # answers, after which a skill is open whatever it requires


def locked_skills(curriculum: Curriculum, standing: Standing, offered: Array) -> Array:
    """A requirement that is not `offered` could never be met, so its own requirements stand in for it.

    A question begins only those of its skills that come earliest in the chain of requirements. Otherwise
    practising an early skill would open the later ones that share its questions.
    """
    unmastered, waits = standing.status < MASTERED, np.zeros(curriculum.size, bool)
    for skill in curriculum.requiring:
        others = curriculum.requires[skill]
        waits[skill] = any(unmastered[other] if offered[other] else waits[other] for other in others)
    return waits & unmastered & (standing.skills["leading"] < BEGUN)
