"""The bodies of the replies about skills, questions and the list of learners."""

from typing import Literal

from typing_extensions import TypedDict

from edformer.model.ids import Id


class SkillState(TypedDict):
    id: Id
    name: str | None
    status: Literal["unseen", "learning", "mastered", "due"]
    chance: float
    low: float
    high: float
    attempts: int
    correct: int
    last_time: int | None
    due: int | None
    stuck: bool
    change: float | None


class SkillsReply(TypedDict):
    model_version: str
    catalogue_version: int
    skills: list[SkillState]


class LearnerSkills(TypedDict):
    user_id: Id
    skills: list[SkillState]


class ClassReply(TypedDict):
    model_version: str
    catalogue_version: int
    learners: list[LearnerSkills]
    unknown: list[Id]


class Result(TypedDict):
    expected: float
    low: float
    high: float
    chance_to_pass: float


class ForecastReply(Result):
    model_version: str
    catalogue_version: int


class LearnerForecast(Result):
    user_id: Id


class ClassForecastReply(TypedDict):
    model_version: str
    catalogue_version: int
    learners: list[LearnerForecast]
    unknown: list[Id]


class Suggestion(TypedDict):
    content_id: Id
    title: str | None
    answered_correctly: float
    skill: Id | None
    reason: Literal["new", "weak", "due", "consolidate", "placement", "stuck", "random"]
    explanation: str


class NextReply(TypedDict):
    model_version: str
    catalogue_version: int
    questions: list[Suggestion]


class ListedUser(TypedDict):
    user_id: Id
    events: int
    last_time: int | None


class UsersReply(TypedDict):
    users: list[ListedUser]
    next: str | None


class Question(TypedDict):
    content_id: Id
    title: str | None
    part: Id | None
    tags: list[Id]
    correct_answer: int | None
    attributes: dict[str, int | float | str | bool]
    retired: bool
    answers: int
    difficulty: float


class QuestionsReply(TypedDict):
    questions: list[Question]
    next: str | None


class ListedSkill(TypedDict):
    id: Id
    name: str | None
    requires: list[Id]
    questions: int


class SkillListReply(TypedDict):
    mastery: float
    max_learners: int
    skills: list[ListedSkill]
