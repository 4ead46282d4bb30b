"""Tokens: JWTs that carry their own scope, so that they need no store."""

import time
from functools import cache
from hashlib import scrypt
from typing import Any

import jwt

from edformer.errors import EdFormerError, Unauthorized
from edformer.model.ids import composed, tidy
from edformer.service.schemas.course import TokenReply, TokenRequest

_ALGORITHM = "HS256"
_SCOPES = "user_id", "class_ids", "prefix"
_LONGEST = 8000  # characters; many proxies refuse a longer header


@cache
def secret_of(api_key: str) -> bytes:
    """Anyone with a token can try guesses of the key against it, so each guess is made slow."""
    return scrypt(api_key.encode(), salt=b"edformer tokens", n=1 << 14, r=8, p=1, dklen=32)


def issue(request: TokenRequest, api_key: str) -> TokenReply:
    if len(given := [name for name in _SCOPES if getattr(request, name) is not None]) != 1:
        raise EdFormerError("give exactly one of user_id, class_ids and prefix", (given or ["body"])[-1])
    scope: str | list[str] = composed(request.prefix or "") or tidy(str(request.user_id))
    if request.class_ids is not None:
        scope = sorted({tidy(str(one)) for one in request.class_ids})
    expires = int(time.time()) + request.seconds
    token = jwt.encode(
        {given[0]: scope, "write": request.write, "exp": expires}, secret_of(api_key), _ALGORITHM
    )
    if len(token) > _LONGEST:
        raise EdFormerError("is too long for a token to fit in a header", given[0])
    return TokenReply(token=token, expires=1000 * expires)


def claims_of(token: bytes, api_keys: list[str]) -> dict[str, Any]:
    for key in api_keys:
        try:
            return jwt.decode(token, secret_of(key), [_ALGORITHM], options={"require": ["exp"]})
        except jwt.ExpiredSignatureError:
            raise Unauthorized("the token has expired: ask for a new one", "Authorization") from None
        except jwt.InvalidTokenError:
            continue
    raise Unauthorized("send the API key, or a token, as 'Bearer <key>'", "Authorization")
