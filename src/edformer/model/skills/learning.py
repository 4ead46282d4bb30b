"""How skills are learnt and forgotten. Training fits these figures, and the model's folder keeps them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self


class Constants(NamedTuple):
    """Levels and abilities are in logits. The defaults serve a model whose log was never fitted."""

    # A skill starts at its typical question's easiness, plus these two.
    start: float = 0.0
    general_share: float = 1.0  # of the learner's general ability
    # What a question adds to its skill's level.
    slope: float = 1.0  # times how much easier it is than the typical one
    after_right: float = 0.5  # if the learner's last answer to it was right
    after_wrong: float = 0.0
    # What lingers of the skill's last answer, and is gone by the time that a teacher looks.
    warmth: float = 0.0
    momentum: float = 0.0  # times how much better that answer was than expected
    cooling: float = 5.0  # answers in other skills, after which about a third of both is left
    # How far answers move the estimates.
    general_variance: float = 1.0  # between learners
    general_drift: float = 0.002  # the variance that each answer adds
    skill_variance: float = 0.5  # between one learner's skills
    skill_drift: float = 0.02
    transfer: float = 0.5  # the share of a change in general ability that reaches a skill at its next answer
    repeat_weight: float = 0.5  # of an answer to a question that was answered before
    sharing: float = 0.5  # an answer to a question of n skills counts n to the minus this in each
    # What an answer teaches.
    rate: float = 0.1  # at even odds, in a skill's first answer, if that is right
    wrong_rate: float = 1.0  # what a wrong answer teaches, if a right one teaches 1
    saturation: float = 0.4  # the rate falls by e to the minus this with each logit of the level
    readiness: float = (
        0.5  # it is multiplied by the lowest chance among the skill's requirements, to this power
    )
    tiring: float = 0.3  # the rate falls with the number of answers to the minus this
    # Forgetting.
    fading: float = 0.5  # the share of the level above the floor that is lost in the end
    floor: float = 0.0  # relative to where the skill started
    stability: float = 10.0  # days; after three times as long, half of that share is lost
    spacing: float = 1.0  # the power of the number of spaced right answers by which stability grows
    recovery: float = 0.3  # the share of what was lost that any answer brings back
    doubt: float = 0.5  # the variance that losing one logit adds


@dataclass(frozen=True)
class Learning:
    constants: Constants = field(default_factory=Constants)
    margin: float = 0.3  # the logits by which a skill must clear the threshold to be mastered
    kind: str = ""  # what the skills were in training: see `Catalogue.skill_kind`
    starts: dict[str, float] = field(default_factory=dict)  # by skill: what it adds to `start`
    rates: dict[str, float] = field(default_factory=dict)  # by skill: the factor of `rate`

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"constants": self.constants._asdict()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        constants = {name: float(value) for name, value in data.get("constants", {}).items()}
        return replace(cls(**data), constants=Constants(**constants))
