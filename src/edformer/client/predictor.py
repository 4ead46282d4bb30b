"""The service's methods in this process, with no HTTP: for notebooks and scripts."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import orjson

from edformer.client.methods import Methods, encode, id_text
from edformer.errors import EdFormerError
from edformer.model.backends.options import BackendName, Device
from edformer.model.ids import Id, as_id
from edformer.service.engine.engine import Engine
from edformer.service.engine.model import Model
from edformer.service.engine.slices import finish
from edformer.service.operations.learners import ChangeRequest, Operations
from edformer.service.operations.lists import Lists
from edformer.service.operations.tutoring import Tutoring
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
    ) -> None:
        settings = Settings(
            cache_mb=cache_mb,
            mastery=mastery,
            max_ahead_hours=max_ahead_hours,
            device=device,
            backend=backend,
        )
        with ExitStack() as stack:
            if store is None:
                scratch = stack.enter_context(TemporaryDirectory(prefix="edformer-"))
                store = f"sqlite:///{quote(scratch)}/learners.db?durable=false"  # deleted at `close`
            opened = stack.enter_context(closing(open_store(store, settings.store_timeout)))
            engine = Engine(Model(Path(model), settings.backend_options), opened, settings)
            self._open: Operations | None = Operations(engine)
            self._resources = stack.pop_all()

    def user(self, user_id: Id) -> UserReply:
        return self._operations.user(_id(user_id, "user_id"))

    def history(self, user_id: Id, offset: int = 0, limit: int = 100) -> HistoryReply:
        page = parse(Page, encode({"offset": offset, "limit": limit}))
        return self._operations.history(_id(user_id, "user_id"), page.offset, page.limit)

    def delete_user(self, user_id: Id) -> None:
        self._operations.erase(_id(user_id, "user_id"))

    def delete_event(self, user_id: Id, row_id: Id) -> None:
        self._operations.remove_event(_id(user_id, "user_id"), _id(row_id, "row_id"))

    def model(self) -> ModelReply:
        # A copy, since the reply holds the model's own scores.
        return orjson.loads(orjson.dumps(self._operations.describe()))  # type: ignore[no-any-return]

    def close(self) -> None:
        self._open = None
        self._resources.close()

    @property
    def _operations(self) -> Operations:
        if self._open is None:
            raise EdFormerError("this predictor is closed")
        return self._open

    def _post(self, route: str, body: dict[str, Any]) -> Any:
        """Passes the body through JSON, so as to accept and refuse just what the service does."""
        operations, content = self._operations, encode(body)
        check_size(len(content), operations.engine.settings.max_body_bytes)
        if route == "/rank":
            return operations.rank(parse(RankRequest, content))
        if route == "/next":
            return Tutoring(operations.engine).next(parse(NextRequest, content))
        if route == "/skills":
            return finish(Tutoring(operations.engine).sliced_class(parse(SkillsRequest, content)))
        if route == "/forecast":
            return finish(Tutoring(operations.engine).sliced_forecast(parse(ForecastRequest, content)))
        request: ChangeRequest = parse(_CHANGES[route], content)
        [reply] = operations.change([request])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _get(self, route: str, id_: str | None, query: dict[str, Any]) -> Any:
        engine, content = self._operations.engine, encode(query)
        if route == "/users/{}/skills":
            return Tutoring(engine).skills(_id(id_, "user_id"), parse(SkillsQuery, content).at)
        if route == "/users":
            return Lists(engine).users(parse(UsersQuery, content))
        if route == "/questions":
            return Lists(engine).questions(parse(QuestionsQuery, content))
        return (
            Lists(engine).skills() if route == "/skills" else Lists(engine).question(_id(id_, "content_id"))
        )


def _id(id_: object, field: str) -> Id:
    return as_id(id_text(id_, field))
