"""What a model learnt to tell apart, and how hard it found each question."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Vocabulary:
    """The lists give the order of the embeddings' rows. Parts come commonest first."""

    questions: list[str]
    lectures: list[str]
    parts: list[str]
    tags: list[str]
    options: int  # how many a question can have; 0 if neither log nor catalogue has any
    easiness: list[float]  # of each question: the logit of an average learner's first attempt being right
    raw_easiness: list[float]  # the logit of its smoothed share of right answers, whoever gave them
    discrimination: list[float]  # how much more than the average question it rewards ability
    support: list[int]  # how many answers each easiness rests on
    default_easiness: float  # of a question that training never met, before its part and tags count
    part_effects: list[float] = field(default_factory=list)  # what each adds to that; tags add their mean
    tag_effects: list[float] = field(default_factory=list)
