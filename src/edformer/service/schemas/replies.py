"""The bodies of replies. `descriptions` says what each field means."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from edformer.model.ids import Id


class Prediction(TypedDict):
    row_id: Id
    user_id: Id
    answered_correctly: float
    expected_score: NotRequired[float]
    answer_probabilities: list[float] | None
    known_content: bool


class PredictReply(TypedDict):
    model_version: str
    catalogue_version: int
    predictions: list[Prediction]


class UnknownAnswer(TypedDict):
    user_id: Id
    row_id: Id | None


class FeedbackReply(TypedDict):
    applied: int
    duplicates: int
    unknown: list[UnknownAnswer]


class EventsReply(TypedDict):
    recorded: int
    duplicates: int


class Ranked(TypedDict):
    content_id: Id
    answered_correctly: float
    expected_score: NotRequired[float]
    known_content: bool


class RankReply(TypedDict):
    model_version: str
    catalogue_version: int
    ranking: list[Ranked]


class UserReply(TypedDict):
    user_id: Id
    events: int
    questions_answered: int
    correct: int
    pending: int
    lectures_watched: int


class PastEvent(TypedDict):
    index: int
    row_id: Id
    content_id: Id
    content_type_id: int
    task_container_id: Id | None
    timestamp: int | None
    prior_question_elapsed_time: float | None
    prior_question_had_explanation: bool | None
    answered_correctly: int | None
    user_answer: int | None
    elapsed_time: float | None
    score: float | None
    attributes: dict[str, int | float | str | bool]
    prediction: float | None
    served: bool
    model_version: str | None
    received: int | None


class HistoryReply(TypedDict):
    total: int
    events: list[PastEvent]


class CalibrationBin(TypedDict):
    answers: int
    predicted: float
    observed: float


class LiveScores(TypedDict):
    answers: int
    auc: float | None
    log_loss: float | None
    calibration_error: float | None
    unknown_answers: int
    calibration: list[CalibrationBin]


class OtherVersion(TypedDict):
    version: str
    live: LiveScores


class Day(TypedDict):
    day: str
    live: LiveScores


class Health(TypedDict):
    status: Literal["good", "unknown", "warning", "failing"]
    verdict: str
    store_up: bool
    age_days: int | None


class ModelReply(TypedDict):
    version: str
    catalogue_version: int
    preset: str
    current_gap: bool
    pass_mark: float
    attribute_roles: dict[str, str]
    has_scores: bool
    questions: int
    scores: dict[str, Any]
    live: LiveScores
    last_day: LiveScores
    days: list[Day]
    other_versions: list[OtherVersion]
    health: Health


class Status(TypedDict):
    status: str


class ErrorReply(TypedDict):
    error: str
    field: str | None
