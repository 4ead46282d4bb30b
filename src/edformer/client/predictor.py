"""The service's methods in this process, with no HTTP: for notebooks and scripts."""

from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import orjson

from edformer.client.methods import Methods, encode
from edformer.client.rows import id_text
from edformer.errors import EdFormerError, Forbidden, Unavailable
from edformer.model.backends.options import BackendName, Device
from edformer.model.ids import Id, as_id
from edformer.service.engine.engine import Engine
from edformer.service.engine.live import following
from edformer.service.engine.model import Model
from edformer.service.engine.slices import finish
from edformer.service.operations.health import describe
from edformer.service.operations.learners import ChangeRequest
from edformer.service.operations.routes import Routes
from edformer.service.operations.tokens import issue
from edformer.service.schemas import course
from edformer.service.schemas.replies import HistoryReply, ModelReply, UserReply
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
    check_size,
    parse,
)
from edformer.service.settings import DEFAULTS, Settings
from edformer.state.stores.urls import open_store

_CHANGES: Mapping[str, type[ChangeRequest]] = {
    "/predict": PredictRequest,
    "/feedback": FeedbackRequest,
    "/events": EventsRequest,
}


class Predictor(Methods):
    """`store` is a URL, as for `serve`. With none, histories last until the predictor is closed."""

    def __init__(
        self,
        model: str | PathLike[str],
        store: str | None = None,
        *,
        cache_mb: int = DEFAULTS.cache_mb,
        mastery: float = DEFAULTS.mastery,
        max_ahead_hours: float = DEFAULTS.max_ahead_hours,
        device: Device = "auto",
        backend: BackendName = "auto",
        remeasure_seconds: float = 0,
        api_key: str = "",
    ) -> None:
        self._api_key = api_key.strip()
        settings = Settings(
            cache_mb=cache_mb,
            mastery=mastery,
            max_ahead_hours=max_ahead_hours,
            device=device,
            backend=backend,
            remeasure_seconds=remeasure_seconds,
        )
        with ExitStack() as stack:
            if store is None:
                scratch = stack.enter_context(TemporaryDirectory(prefix="edformer-"))
                store = f"sqlite:///{quote(scratch)}/learners.db?durable=false"  # deleted at `close`
            opened = stack.enter_context(closing(open_store(store, settings.store_timeout)))
            engine = Engine(Model(Path(model), settings.backend_options), opened, settings)
            self._open: Routes | None = Routes(following(engine))
            self._resources = stack.pop_all()

    def user(self, user_id: Id) -> UserReply:
        return self._routes().learners.user(_id(user_id, "user_id"))

    def history(self, user_id: Id, offset: int = 0, limit: int = 100) -> HistoryReply:
        page = parse(Page, encode({"offset": offset, "limit": limit}))
        return self._routes().learners.history(_id(user_id, "user_id"), page.offset, page.limit)

    def delete_user(self, user_id: Id) -> None:
        self._routes().learners.erase(_id(user_id, "user_id"))

    def delete_event(self, user_id: Id, row_id: Id) -> None:
        self._routes().learners.remove_event(_id(user_id, "user_id"), _id(row_id, "row_id"))

    def delete_class(self, class_id: Id) -> None:
        self._routes().classes.remove(_id(class_id, "class_id"))

    def model(self) -> ModelReply:
        # A copy, since the reply holds the model's own scores.
        return orjson.loads(orjson.dumps(describe(self._routes().engine)))  # type: ignore[no-any-return]

    def close(self) -> None:
        routes, self._open = self._open, None
        with self._resources, suppress(Unavailable):
            if routes:
                routes.live.save()

    def _routes(self) -> Routes:
        if (routes := self._open) is None:
            raise EdFormerError("this predictor is closed")
        with suppress(Unavailable):  # the request itself will say so
            routes.live.tend()
        if routes.engine is not routes.live.engine:
            routes = self._open = Routes(routes.live)
        return routes

    def _write(self, method: str, route: str, id_: str | None, body: dict[str, Any]) -> Any:
        """Passes the body through JSON, so as to accept and refuse just what the service does."""
        routes, content = self._routes(), encode(body)
        check_size(len(content), routes.engine.settings.max_body_bytes)
        match method, route:
            case _, "/rank":
                return routes.learners.rank(parse(RankRequest, content))
            case _, "/next":
                return routes.tutoring.next(parse(NextRequest, content))
            case _, "/skills":
                return finish(routes.tutoring.sliced_class(parse(SkillsRequest, content)))
            case _, "/forecast":
                return finish(routes.tutoring.sliced_forecast(parse(ForecastRequest, content)))
            case "PUT", "/questions/{}":
                return routes.authoring.put_question(
                    _id(id_, "content_id"), parse(course.QuestionEdit, content)
                )
            case "PATCH", "/questions/{}":
                return routes.authoring.patch_question(
                    _id(id_, "content_id"), parse(course.QuestionEdit, content)
                )
            case _, "/questions":
                return routes.authoring.post_questions(parse(course.QuestionsRequest, content))
            case _, "/skills/{}":
                return routes.authoring.put_skill(_id(id_, "id"), parse(course.SkillEdit, content))
            case _, "/classes/{}":
                return routes.classes.put(_id(id_, "class_id"), parse(course.ClassEdit, content))
            case _, "/tokens":
                return self._token(parse(course.TokenRequest, content))
        request: ChangeRequest = parse(_CHANGES[route], content)
        [reply] = routes.learners.change([request])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _token(self, request: course.TokenRequest) -> course.TokenReply:
        if not self._api_key:
            raise Forbidden("a token is signed with the service's key: give this predictor its api_key")
        return issue(request, self._api_key)

    def _get(self, route: str, id_: str | None, query: dict[str, Any]) -> Any:
        routes, content = self._routes(), encode(query)
        match route:
            case "/users/{}/skills":
                return routes.tutoring.skills(_id(id_, "user_id"), parse(SkillsQuery, content).at)
            case "/users":
                return routes.lists.users(parse(UsersQuery, content))
            case "/questions":
                return routes.lists.questions(parse(QuestionsQuery, content))
            case "/questions/{}":
                return routes.lists.question(_id(id_, "content_id"))
            case "/classes":
                return routes.classes.list()
            case "/classes/{}":
                return routes.classes.get(_id(id_, "class_id"))
        return routes.lists.skills()


def _id(id_: object, field: str) -> Id:
    return as_id(id_text(id_, field))
