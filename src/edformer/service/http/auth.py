"""The gate that every data route passes: who is asking, and whether all that they name is in their scope."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from hashlib import blake2b
from hmac import compare_digest
from typing import Any

import orjson
from fastapi.security import HTTPBearer
from starlette.requests import Request

from edformer.errors import Forbidden, Unauthorized
from edformer.model.ids import Id, tidy
from edformer.service.http.keyless import Keyless
from edformer.service.http.parsing import path_id
from edformer.service.operations.scope import EVERYTHING, Scope
from edformer.service.operations.tokens import claims_of
from edformer.service.schemas.course import ClassEdit
from edformer.service.schemas.requests import Body
from edformer.service.settings import Settings
from edformer.state.classes import Class

READING_POSTS = "/rank", "/next", "/skills", "/forecast"
"""The POST routes that change nothing. Any other is taken to write, so a new one is closed by default."""

OPEN_TO_TOKENS = {
    "GET": {
        *("/users", "/users/{user_id}", "/users/{user_id}/events", "/users/{user_id}/skills"),
        *("/classes", "/classes/{class_id}", "/skills", "/questions", "/questions/{content_id}"),
    },
    "POST": {*READING_POSTS, "/predict", "/feedback", "/events"},
    "PUT": {"/classes/{class_id}"},
    "DELETE": {"/classes/{class_id}", "/users/{user_id}", "/users/{user_id}/events/{row_id}"},
}
"""A route that is not here takes only a key. One that lists things must narrow its list by `scope_of`."""

_READ_KEY = Scope(write=False)
_OUTSIDE = "is outside this token's scope"


def changes_nothing(method: str, route: str) -> bool:
    return method in ("GET", "HEAD") or (method == "POST" and route in READING_POSTS)


def scope_of(request: Request) -> Scope:
    """It fails for a request that has not passed the gate."""
    return request.scope["access"]  # type: ignore[no-any-return]


class Gate(HTTPBearer):
    """A dependency of every data route. With a read key alone, nobody may write."""

    def __init__(
        self, settings: Settings, classes: Callable[[Sequence[str]], Awaitable[list[Class]]]
    ) -> None:
        meaning = "The API key, if the service has one; the read key, which changes nothing; or a token."
        super().__init__(scheme_name="key", description=meaning, auto_error=False)
        self._signing = [key.strip() for key in (settings.api_key, settings.second_api_key) if key.strip()]
        keys = [
            (settings.api_key, EVERYTHING),
            (settings.second_api_key, EVERYTHING),
            (settings.read_key, _READ_KEY),
        ]
        # A header is decoded as Latin-1 and stripped, so the keys are compared in that form.
        self._keys = [(key.encode().decode("latin-1").strip().encode(), scope) for key, scope in keys if key]
        self._keyless, self._classes = Keyless(settings), classes

    async def __call__(self, request: Request) -> None:  # type: ignore[override]
        """Checks the route and its path. `Dispatcher` gives every body to `check_body`."""
        scope, method, route = await self._scope(request), request.method, request.scope["route"].path
        if scope.kind != "key":
            if route not in OPEN_TO_TOKENS.get("GET" if method == "HEAD" else method, ()):
                raise Forbidden("a token cannot do this: send the API key", "Authorization")
            _check(scope, {name: path_id(one, name) for name, one in request.path_params.items()})
        if not (scope.write or changes_nothing(method, route)):
            remedy = "send the API key" if self._signing else "this service has no key that writes"
            cause = f"key only reads: {remedy}" if scope.kind == "key" else "token only reads"
            raise Forbidden(f"this {cause}", "Authorization")
        request.scope["access"] = scope

    def check_body(self, request: Request, sent: Body) -> None:
        """It also moves the body's stream into the scope, where no other token can name it."""
        if (scope := scope_of(request)).kind == "key":
            return
        if scope.kind == "teacher" and isinstance(
            sent, ClassEdit
        ):  # a new member would widen a teacher's scope
            members = scope.classes[tidy(str(path_id(request.path_params["class_id"], "class_id")))]
            scope = Scope("teacher", prefix=None, learners=frozenset(members))
        _check(scope, vars(sent))
        if "stream" in (fields := vars(sent)):
            named = orjson.dumps(
                [scope.prefix, sorted(scope.learners), list(scope.classes), tidy(fields["stream"])]
            )
            fields["stream"] = blake2b(named, digest_size=16).hexdigest()

    async def _scope(self, request: Request) -> Scope:
        if not self._keys:
            self._keyless.check(request.headers)
            return EVERYTHING
        bearer = await super().__call__(request)
        if not (sent := bearer.credentials.encode() if bearer else b""):
            raise Unauthorized("send the API key, or a token, as 'Bearer <key>'", "Authorization")
        for key, scope in self._keys:
            if compare_digest(sent, key):
                return scope
        claims = claims_of(sent, self._signing)
        if "prefix" in claims:
            return Scope("school", claims["write"], claims["prefix"])
        if "user_id" in claims:
            return Scope("learner", claims["write"], None, frozenset([claims["user_id"]]))
        classes: dict[str, list[str]] = {id_: [] for id_ in claims["class_ids"]}
        classes |= {one.id: one.members for one in await self._classes(claims["class_ids"])}
        return Scope("teacher", claims["write"], None, frozenset().union(*classes.values()), classes)


def _check(scope: Scope, fields: dict[str, Any]) -> None:
    for field, id_ in _named_learners(fields):
        if not scope.has_learner(id_):
            raise Forbidden(_OUTSIDE, field)
    if fields.get("class_id") is not None and not scope.has_class(fields["class_id"]):
        raise Forbidden(_OUTSIDE, "class_id")


def _named_learners(fields: dict[str, Any], place: str = "") -> Iterator[tuple[str, Id]]:
    """Every `user_id` and `user_ids`, however deep in a request, each after its field."""
    for name, value in fields.items():
        if name == "user_id" and value is not None:
            yield place + name, value
        elif isinstance(value, list):
            for at, one in enumerate(value):
                if name == "user_ids":
                    yield f"{place}{name}[{at}]", one
                elif hasattr(one, "model_fields_set"):
                    yield from _named_learners(vars(one), f"{place}{name}[{at}].")
