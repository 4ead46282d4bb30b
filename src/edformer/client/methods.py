"""The methods that `Client` and `Predictor` share. Each takes and gives the JSON of one route."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Self

import orjson

from edformer.api.replies import (
    FeedbackReply,
    HistoryReply,
    ModelReply,
    PredictReply,
    RankReply,
    UserReply,
)
from edformer.errors import EdFormerError
from edformer.ids import Id, new_row_id

Entries = Iterable[int | None] | str | None


def encode(body: dict[str, Any]) -> bytes:
    """NumPy's values are welcome, and a NaN, as pandas marks what is missing, becomes null."""
    try:
        return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise EdFormerError(f"the request cannot be written as JSON: {error}") from None


def id_text(id_: object, field: str) -> str:
    """For an id outside a body, where nothing else would tell `None` from the learner "None"."""
    if isinstance(id_, bool) or not isinstance(id_, str | Integral) or id_ == "":
        raise EdFormerError("must be an integer, or text that is not empty", field)
    try:
        return str(id_).encode().decode()
    except UnicodeError:
        raise EdFormerError("is not valid Unicode", field) from None


class Methods(ABC):
    def predict(
        self,
        rows: Iterable[Mapping[str, Any]],
        *,
        stream: str = "default",
        group_num: int | None = None,
        prior_group_answers_correct: Entries = None,
        prior_group_responses: Entries = None,
    ) -> PredictReply:
        """Record rows and score their questions. A row without `row_id` gets one, so a retry is safe."""
        body = {
            "rows": [{**row, "row_id": _row_id(row.get("row_id"))} for row in rows],
            "stream": stream,
            "group_num": group_num,
            "prior_group_answers_correct": _listed(prior_group_answers_correct),
            "prior_group_responses": _listed(prior_group_responses),
        }
        return self._post("/predict", body)  # type: ignore[no-any-return]

    def feedback(
        self,
        answers: Iterable[Mapping[str, Any]] | None = None,
        *,
        stream: str = "default",
        group_num: int | None = None,
        answers_correct: Entries = None,
        responses: Entries = None,
    ) -> FeedbackReply:
        """Give outcomes: by event in `answers`, or by position in a group."""
        body = {
            "answers": None if answers is None else list(map(dict, answers)),
            "stream": stream,
            "group_num": group_num,
            "answers_correct": _listed(answers_correct),
            "responses": _listed(responses),
        }
        return self._post("/feedback", body)  # type: ignore[no-any-return]

    def rank(
        self,
        user_id: Id,
        candidates: Iterable[Id] | None = None,
        *,
        part: Id | None = None,
        tag: Id | None = None,
        target: float | None = None,
        limit: int | None = None,
        timestamp: int | None = None,
        prior_question_elapsed_time: float | None = None,
        prior_question_had_explanation: bool | None = None,
    ) -> RankReply:
        """Score questions as if each came next. Nothing is recorded."""
        body = {
            "user_id": user_id,
            "candidates": _listed(candidates),
            "part": part,
            "tag": tag,
            "target": target,
            "limit": limit,
            "timestamp": timestamp,
            "prior_question_elapsed_time": prior_question_elapsed_time,
            "prior_question_had_explanation": prior_question_had_explanation,
        }
        return self._post("/rank", body)  # type: ignore[no-any-return]

    @abstractmethod
    def user(self, user_id: Id) -> UserReply:
        """A learner's counts and mastery."""

    @abstractmethod
    def history(self, user_id: Id, offset: int = 0, limit: int = 100) -> HistoryReply:
        """A page of a learner's events, oldest first. A negative offset counts from the end."""

    @abstractmethod
    def delete_user(self, user_id: Id) -> None:
        """Erase a learner."""

    @abstractmethod
    def delete_event(self, user_id: Id, row_id: Id) -> None:
        """Remove one event."""

    @abstractmethod
    def model(self) -> ModelReply:
        """The model's version, preset and scores."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _post(self, route: str, body: dict[str, Any]) -> Any: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _row_id(given: object) -> object:
    missing = given is None or (isinstance(given, float) and math.isnan(given))
    return new_row_id() if missing else given


def _listed(entries: Iterable[Any] | None) -> Any:
    return entries if entries is None or isinstance(entries, str) else list(entries)
