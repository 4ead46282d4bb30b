"""The routes that read or change data."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from edformer.service.http.auth import scope_of
from edformer.service.http.course_routes import add_catalogue, add_classes, add_tokens
from edformer.service.http.dispatch import Dispatcher, post
from edformer.service.http.errors import json_reply
from edformer.service.http.openapi import data_route
from edformer.service.http.parsing import path_id
from edformer.service.schemas import replies, tutor_replies
from edformer.service.schemas.requests import (
    EventsRequest,
    FeedbackRequest,
    ForecastRequest,
    NextRequest,
    Page,
    PredictRequest,
    QuestionsQuery,
    RankRequest,
    SkillsQuery,
    SkillsRequest,
    UsersQuery,
)
from edformer.service.schemas.spelling import check_query

UserId = Annotated[str, Path(examples=["example"])]
RowId = Annotated[str, Path(examples=["1"])]
ContentId = Annotated[str, Path(examples=["41"])]


def add_data_routes(router: APIRouter, dispatcher: Dispatcher) -> None:
    for add in (
        _add_recording,
        _add_tutoring,
        _add_lists,
        _add_learner,
        add_catalogue,
        add_classes,
        add_tokens,
    ):
        add(router, dispatcher)


def _add_recording(router: APIRouter, dispatcher: Dispatcher) -> None:
    changes = dispatcher.changes

    @post(router, "/predict", replies.PredictReply, PredictRequest)
    async def predict(request: Request) -> Response:
        """Record rows in their learners' histories, and score the questions among them."""
        sent = await dispatcher.body(request, PredictRequest, changes)
        return json_reply(
            await changes.submit(sent, max(1, len(sent.rows)), {str(row.user_id) for row in sent.rows})
        )

    @post(router, "/feedback", replies.FeedbackReply, FeedbackRequest)
    async def feedback(request: Request) -> Response:
        """Give outcomes, by event or by position in a group."""
        sent = await dispatcher.body(request, FeedbackRequest, changes)
        size = max(1, len(sent.answers or sent.answers_correct or ()))
        return json_reply(
            await changes.submit(sent, size, {str(answer.user_id) for answer in sent.answers or ()})
        )

    @post(router, "/events", replies.EventsReply, EventsRequest)
    async def events(request: Request) -> Response:
        """Record events that are already answered."""
        sent = await dispatcher.body(request, EventsRequest, changes)
        return json_reply(
            await changes.submit(sent, max(1, len(sent.events)), {str(row.user_id) for row in sent.events})
        )


def _add_tutoring(router: APIRouter, dispatcher: Dispatcher) -> None:
    @post(router, "/next", tutor_replies.NextReply, NextRequest)
    async def next_questions(request: Request) -> Response:
        """Choose what to ask. Nothing is recorded."""
        sent = await dispatcher.body(request, NextRequest)
        return await dispatcher.answer(request, dispatcher.routes.tutoring.next, sent)

    @post(router, "/rank", replies.RankReply, RankRequest)
    async def rank(request: Request) -> Response:
        """Score candidates as if each came next. Nothing is recorded."""
        sent = await dispatcher.body(request, RankRequest)
        count = min(dispatcher.routes.learners.most_candidates(sent), dispatcher.settings.max_candidates)
        if dispatcher.routes.engine.queries.is_large(count):
            dispatcher.large.check_room(count)  # before the work of reading the learner
        return await dispatcher.answer_in_slices(request, dispatcher.routes.learners.sliced_rank(sent))

    @router.get("/users/{user_id}/skills", **data_route(tutor_replies.SkillsReply))
    async def learner_skills(
        request: Request, user_id: UserId, query: Annotated[SkillsQuery, Query()]
    ) -> Response:
        """Where a learner stands in each skill, at their last event or at another time."""
        return await dispatcher.answer(
            request, dispatcher.routes.tutoring.skills, path_id(user_id, "user_id"), query.at
        )

    @post(router, "/skills", tutor_replies.ClassReply, SkillsRequest)
    async def class_skills(request: Request) -> Response:
        """Where each of several learners stands in each skill. Nothing is recorded."""
        sent = await dispatcher.body(request, SkillsRequest)
        return await dispatcher.answer_in_slices(
            request, dispatcher.routes.tutoring.sliced_class(sent, scope_of(request))
        )

    @post(
        router, "/forecast", tutor_replies.ForecastReply | tutor_replies.ClassForecastReply, ForecastRequest
    )
    async def forecast(request: Request) -> Response:
        """The result that a learner, or each of several, would have in a test. Nothing is recorded."""
        sent = await dispatcher.body(request, ForecastRequest)
        return await dispatcher.answer_in_slices(
            request, dispatcher.routes.tutoring.sliced_forecast(sent, scope_of(request))
        )


def _add_lists(router: APIRouter, dispatcher: Dispatcher) -> None:
    @router.get("/users", **data_route(tutor_replies.UsersReply))
    async def users(request: Request, query: Annotated[UsersQuery, Query()]) -> Response:
        """A page of the learners."""
        return await dispatcher.answer(request, dispatcher.routes.lists.users, query, scope_of(request))

    @router.get("/skills", **data_route(tutor_replies.SkillListReply))
    async def skills(request: Request) -> Response:
        """The skills, with their names and requirements."""
        return await dispatcher.answer(request, dispatcher.routes.lists.skills)

    @router.get("/questions", **data_route(tutor_replies.QuestionsReply))
    async def questions(request: Request, query: Annotated[QuestionsQuery, Query()]) -> Response:
        """A page of the questions."""
        return await dispatcher.answer(request, dispatcher.routes.lists.questions, query, scope_of(request))

    @router.get("/questions/{content_id}", **data_route(tutor_replies.Question))
    async def question(request: Request, content_id: ContentId) -> Response:
        """One question."""
        return json_reply(
            dispatcher.routes.lists.question(path_id(content_id, "content_id"), scope_of(request))
        )


def _add_learner(router: APIRouter, dispatcher: Dispatcher) -> None:
    @router.get("/users/{user_id}", **data_route(replies.UserReply))
    async def user(request: Request, user_id: UserId) -> Response:
        """A learner's counts of events and answers."""
        return await dispatcher.answer(request, dispatcher.routes.learners.user, path_id(user_id, "user_id"))

    @router.get("/users/{user_id}/events", **data_route(replies.HistoryReply))
    async def history(request: Request, user_id: UserId, page: Annotated[Page, Query()]) -> Response:
        """A page of a learner's history, oldest first."""
        learner = path_id(user_id, "user_id")
        return await dispatcher.answer(
            request, dispatcher.routes.learners.history, learner, page.offset, page.limit
        )

    @router.delete("/users/{user_id}/events/{row_id}", **data_route())
    async def delete_event(request: Request, user_id: UserId, row_id: RowId) -> Response:
        """Remove one event that was recorded by mistake."""
        ids = path_id(user_id, "user_id"), path_id(row_id, "row_id")
        return await dispatcher.remove(request, dispatcher.routes.learners.remove_event, *ids)

    @router.delete("/users/{user_id}", **data_route())
    async def delete_user(request: Request, user_id: UserId) -> Response:
        """Erase a learner."""
        check_query(request.query_params, ["row_id"], "the path, after /events/")
        return await dispatcher.remove(request, dispatcher.routes.learners.erase, path_id(user_id, "user_id"))
