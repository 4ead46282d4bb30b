"""The routes that edit the catalogue, keep classes and make tokens."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from edformer.errors import EdFormerError, Forbidden, TooLarge
from edformer.service.http.auth import scope_of
from edformer.service.http.dispatch import Dispatcher
from edformer.service.http.errors import json_reply
from edformer.service.http.openapi import data_route
from edformer.service.http.parsing import path_id
from edformer.service.operations import tokens
from edformer.service.schemas import course
from edformer.service.schemas.requests import B

ContentId = Annotated[str, Path(examples=["example"])]
SkillId = Annotated[str, Path(examples=["3"])]
ClassId = Annotated[str, Path(examples=["example"])]


def add_catalogue(router: APIRouter, dispatcher: Dispatcher) -> None:
    async def edit_in(request: Request, kind: type[B]) -> B:
        try:
            return await dispatcher.body(request, kind)
        except TooLarge as error:  # every bad edit gets one status
            raise EdFormerError(error.args[0], error.field) from None

    @router.put("/questions/{content_id}", **data_route(course.EditedQuestion, course.QuestionEdit))
    async def put_question(request: Request, content_id: ContentId) -> Response:
        """Add a question, or replace it."""
        sent, id_ = await edit_in(request, course.QuestionEdit), path_id(content_id, "content_id")
        return json_reply(await dispatcher.call(dispatcher.routes.authoring.put_question, id_, sent))

    @router.patch("/questions/{content_id}", **data_route(course.EditedQuestion, course.QuestionEdit))
    async def patch_question(request: Request, content_id: ContentId) -> Response:
        """Change some fields of a question."""
        sent, id_ = await edit_in(request, course.QuestionEdit), path_id(content_id, "content_id")
        return json_reply(await dispatcher.call(dispatcher.routes.authoring.patch_question, id_, sent))

    @router.post("/questions", **data_route(course.EditReply, course.QuestionsRequest))
    async def post_questions(request: Request) -> Response:
        """Add or change many questions: all of them, or none."""
        sent = await edit_in(request, course.QuestionsRequest)
        return json_reply(await dispatcher.call(dispatcher.routes.authoring.post_questions, sent))

    @router.put("/skills/{id}", **data_route(course.EditReply, course.SkillEdit))
    async def put_skill(request: Request, id: SkillId) -> Response:
        """Give a skill its name and requirements."""
        sent = await edit_in(request, course.SkillEdit)
        return json_reply(
            await dispatcher.call(dispatcher.routes.authoring.put_skill, path_id(id, "id"), sent)
        )


def add_classes(router: APIRouter, dispatcher: Dispatcher) -> None:
    @router.get("/classes", **data_route(course.ClassesReply))
    async def classes(request: Request) -> Response:
        """The classes."""
        return await dispatcher.answer(request, dispatcher.routes.classes.list, scope_of(request))

    @router.get("/classes/{class_id}", **data_route(course.StoredClass))
    async def get_class(request: Request, class_id: ClassId) -> Response:
        """One class, with its members."""
        id_ = path_id(class_id, "class_id")
        return await dispatcher.answer(request, dispatcher.routes.classes.get, id_, scope_of(request))

    @router.put("/classes/{class_id}", **data_route(course.StoredClass, course.ClassEdit))
    async def put_class(request: Request, class_id: ClassId) -> Response:
        """Make a class, or replace it."""
        sent, id_ = await dispatcher.body(request, course.ClassEdit), path_id(class_id, "class_id")
        return json_reply(await dispatcher.call(dispatcher.routes.classes.put, id_, sent))

    @router.delete("/classes/{class_id}", **data_route())
    async def delete_class(request: Request, class_id: ClassId) -> Response:
        """Remove a class. Its learners stay."""
        return await dispatcher.remove(
            request, dispatcher.routes.classes.remove, path_id(class_id, "class_id")
        )


def add_tokens(router: APIRouter, dispatcher: Dispatcher) -> None:
    @router.post("/tokens", **data_route(course.TokenReply, course.TokenRequest))
    async def make_token(request: Request) -> Response:
        """Make a token for one learner, a teacher's classes or a school. It is sent as a key is."""
        sent = await dispatcher.body(request, course.TokenRequest)
        if not (key := dispatcher.settings.api_key.strip()):
            raise Forbidden(
                "tokens need a service that has an API key: set EDFORMER_API_KEY", "Authorization"
            )
        return json_reply(tokens.issue(sent, key), headers={"Cache-Control": "no-store"})
