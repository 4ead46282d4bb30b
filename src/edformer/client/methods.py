"""The methods that `Client` and `Predictor` share. Each takes and gives the JSON of one route."""

from abc import abstractmethod
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal, Self, TypedDict, Unpack, overload

import orjson

from edformer.client.course import CourseMethods
from edformer.client.rows import Rows, Time, id_text, plain, plain_rows
from edformer.errors import EdFormerError
from edformer.model.attributes import Attributes
from edformer.model.ids import Id, new_row_id
from edformer.service.schemas.replies import (
    EventsReply,
    FeedbackReply,
    HistoryReply,
    ModelReply,
    PredictReply,
    RankReply,
    UserReply,
)
from edformer.service.schemas.tutor_replies import (
    ClassForecastReply,
    ClassReply,
    ForecastReply,
    NextReply,
    SkillListReply,
    SkillsReply,
    UsersReply,
)

Entries = Iterable[int | None] | str | None


class Test(TypedDict, total=False):
    skills: Iterable[Id] | None
    timestamp: Time | None
    pass_mark: float
    attributes: Attributes | None


def encode(body: dict[str, Any]) -> bytes:
    """Writes a body as JSON. NumPy's values are accepted, and NaN, pandas's missing value, becomes null."""
    try:
        return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise EdFormerError(f"the request cannot be written as JSON: {error}") from None


class Methods(CourseMethods):
    def predict(
        self,
        rows: Rows,
        *,
        stream: str = "default",
        group_num: int | None = None,
        prior_group_answers_correct: Entries = None,
        prior_group_responses: Entries = None,
        verbatim: bool = False,
    ) -> PredictReply:
        """Record rows and score their questions. A row without `row_id` gets one, so a retry is safe."""
        body = {
            "rows": _with_row_ids(rows),
            "stream": stream,
            "group_num": group_num,
            "prior_group_answers_correct": _listed(prior_group_answers_correct),
            "prior_group_responses": _listed(prior_group_responses),
            **({"verbatim": True} if verbatim else {}),
        }
        return self._post("/predict", body)  # type: ignore[no-any-return]

    def feedback(
        self,
        answers: Rows | None = None,
        *,
        stream: str = "default",
        group_num: int | None = None,
        answers_correct: Entries = None,
        responses: Entries = None,
    ) -> FeedbackReply:
        """Give outcomes: by event in `answers`, or by position in a group."""
        body = {
            "answers": None if answers is None else plain_rows(answers),
            "stream": stream,
            "group_num": group_num,
            "answers_correct": _listed(answers_correct),
            "responses": _listed(responses),
        }
        return self._post("/feedback", body)  # type: ignore[no-any-return]

    def events(self, events: Rows, *, trial: bool = False, verbatim: bool = False) -> EventsReply:
        """Record events that are already answered. One without `row_id` gets one, so a retry is safe."""
        body = {"events": _with_row_ids(events), "trial": trial, **({"verbatim": True} if verbatim else {})}
        return self._post("/events", body)  # type: ignore[no-any-return]

    def next(
        self,
        user_id: Id,
        *,
        policy: Literal["practice", "review", "placement", "random"] = "practice",
        count: int = 1,
        target: float = 0.7,
        skills: Iterable[Id] | None = None,
        candidates: Iterable[Id] | None = None,
        part: Id | None = None,
        exclude: Iterable[Id] | None = None,
        timestamp: Time | None = None,
        prior_question_elapsed_time: float | timedelta | None = None,
        prior_question_had_explanation: bool | None = None,
        attributes: Attributes | None = None,
    ) -> NextReply:
        """Choose what to ask. Nothing is recorded."""
        body = {
            "user_id": user_id,
            "policy": policy,
            "count": count,
            "target": target,
            "skills": _listed(skills),
            "candidates": _listed(candidates),
            "part": part,
            "exclude": _listed(exclude),
            "timestamp": plain(timestamp),
            "prior_question_elapsed_time": plain(prior_question_elapsed_time),
            "prior_question_had_explanation": prior_question_had_explanation,
            "attributes": attributes,
        }
        return self._post("/next", body)  # type: ignore[no-any-return]

    @overload
    def skills(self) -> SkillListReply: ...
    @overload
    def skills(self, user_id: Id, at: Time | None = None) -> SkillsReply: ...  # type: ignore[overload-overlap]
    @overload
    def skills(self, user_id: Iterable[Id], at: Time | None = None) -> ClassReply: ...
    def skills(self, user_id: Any = ..., at: Time | None = None) -> Any:
        """Where a learner, or each of several, stands in each skill. With none, the list of skills."""
        if user_id is ...:
            return self._get("/skills", None, {})
        if isinstance(user_id, Iterable) and not isinstance(user_id, str | bytes):
            return self._post("/skills", {"user_ids": list(user_id), "at": plain(at)})
        return self._get("/users/{}/skills", id_text(user_id, "user_id"), {"at": plain(at)})

    @overload
    def forecast(  # type: ignore[overload-overlap]
        self, user_id: Id, questions: Iterable[Id] | None = None, **test: Unpack[Test]
    ) -> ForecastReply: ...
    @overload
    def forecast(
        self, user_id: Iterable[Id], questions: Iterable[Id] | None = None, **test: Unpack[Test]
    ) -> ClassForecastReply: ...
    def forecast(
        self,
        user_id: Any,
        questions: Iterable[Id] | None = None,
        *,
        skills: Iterable[Id] | None = None,
        timestamp: Time | None = None,
        pass_mark: float = 0.5,
        attributes: Attributes | None = None,
    ) -> Any:
        """The result that a learner, or each of several, would have in a test. Nothing is recorded."""
        several = isinstance(user_id, Iterable) and not isinstance(user_id, str | bytes)
        body = {
            **({"user_ids": list(user_id)} if several else {"user_id": user_id}),
            "questions": _listed(questions),
            "skills": _listed(skills),
            "timestamp": plain(timestamp),
            "pass_mark": pass_mark,
            "attributes": attributes,
        }
        return self._post("/forecast", body)

    def users(
        self, prefix: Id = "", *, search: str | None = None, limit: int = 100, cursor: str | None = None
    ) -> UsersReply:
        """A page of the learners. Give its `next` as `cursor` for the one after."""
        query = {
            "prefix": "" if prefix == "" else id_text(prefix, "prefix"),
            "search": search,
            "limit": limit,
            "cursor": cursor,
        }
        return self._get("/users", None, query)  # type: ignore[no-any-return]

    def rank(
        self,
        user_id: Id,
        candidates: Iterable[Id] | None = None,
        *,
        part: Id | None = None,
        tag: Id | None = None,
        target: float | None = None,
        limit: int | None = None,
        timestamp: Time | None = None,
        prior_question_elapsed_time: float | timedelta | None = None,
        prior_question_had_explanation: bool | None = None,
        attributes: Attributes | None = None,
    ) -> RankReply:
        """Score questions as if each came next. Nothing is recorded."""
        body = {
            "user_id": user_id,
            "candidates": _listed(candidates),
            "part": part,
            "tag": tag,
            "target": target,
            "limit": limit,
            "timestamp": plain(timestamp),
            "prior_question_elapsed_time": plain(prior_question_elapsed_time),
            "prior_question_had_explanation": prior_question_had_explanation,
            "attributes": attributes,
        }
        return self._post("/rank", body)  # type: ignore[no-any-return]

    @abstractmethod
    def user(self, user_id: Id) -> UserReply:
        """A learner's counts of events and answers."""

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

    def _post(self, route: str, body: dict[str, Any]) -> Any:
        return self._write("POST", route, None, body)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _with_row_ids(rows: Rows) -> list[dict[str, Any]]:
    listed = plain_rows(rows)
    return [row | {"row_id": new_row_id()} if row.get("row_id") is None else row for row in listed]


def _listed(entries: Iterable[Any] | None) -> Any:
    return entries if entries is None or isinstance(entries, str) else list(map(plain, entries))
