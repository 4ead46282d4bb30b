"""What a model learnt to tell apart, and how hard it found each question."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

from edformer.model.catalogue import Content
from edformer.model.scoring import Scoring


class Figures(NamedTuple):
    """The measured figures of one question. `Vocabulary` says what each means."""

    easiness: float
    raw_easiness: float
    discrimination: float
    support: int


@dataclass(frozen=True)
class Vocabulary:
    """The lists give the order of the embeddings' rows. Parts come commonest first."""

    questions: list[str]
    lectures: list[str]
    parts: list[str]
    tags: list[str]
    options: int  # how many options a question can have; 0 if neither log nor catalogue has any
    easiness: list[float]  # of each question: the logit of an average learner's first attempt being right
    raw_easiness: list[float]  # the logit of its smoothed share of right answers, whoever gave them
    discrimination: list[float]  # how much more than the average question it rewards ability
    support: list[int]  # how many answers each easiness rests on
    default_easiness: float  # of a question that training never met, before its part and tags count
    part_effects: list[float] = field(default_factory=list)  # added to that default; tags add their mean
    tag_effects: list[float] = field(default_factory=list)
    # By question: what the difficulty that its author gave adds to the default, until it has answers.
    authored: dict[str, float] = field(default_factory=dict)
    # By question: figures that also count answers since training. The question need not have an embedding.
    remeasured: dict[str, Figures] = field(default_factory=dict)
    # Whether a question that training listed, but saw no answer to, still uses its own embedding.
    embeds_unanswered: bool = False
    # By attribute of questions, and by its value: what that group adds to the default.
    group_effects: dict[str, dict[str, float]] = field(default_factory=dict)
    scoring: Scoring | None = None  # if the model was trained on scores

    def effect_of_groups(self, content: Content) -> float:
        groups = ((effects, content.group(name)) for name, effects in self.group_effects.items())
        return sum(effects.get(value, 0.0) for effects, value in groups if value is not None)

    def figures_at(self, number: int) -> Figures:
        """Those that training measured."""
        columns = self.easiness, self.raw_easiness, self.discrimination, self.support
        return Figures._make(column[number] for column in columns)

    def trained_figures(self) -> dict[str, Figures]:
        columns = self.easiness, self.raw_easiness, self.discrimination, self.support
        return dict(zip(self.questions, map(Figures._make, zip(*columns, strict=True)), strict=True))

    def figures(self) -> dict[str, Figures]:
        return self.trained_figures() | self.remeasured

    def to_json(self) -> dict[str, Any]:
        remeasured = {id_: tuple(one) for id_, one in self.remeasured.items()}
        return vars(self) | {"remeasured": remeasured, "scoring": self.scoring and asdict(self.scoring)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        remeasured = {id_: Figures(*one) for id_, one in data.get("remeasured", {}).items()}
        scoring = Scoring(**data["scoring"]) if data.get("scoring") else None
        return replace(cls(**data), remeasured=remeasured, scoring=scoring)
