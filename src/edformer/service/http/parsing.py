"""Reads a request's body, and refuses it with as little work as it can."""

from urllib.parse import unquote_to_bytes

from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request

from edformer.errors import Compressed, EdFormerError, TooLarge
from edformer.model.ids import Id, as_id
from edformer.service.schemas.requests import B, Body, check_size, parse
from edformer.service.settings import Settings

# Parsing holds up the whole worker, so this many bytes from the start of a large body are checked first.
PREVIEWS = 512 << 10, 2 << 20
_GZIP = b"\x1f\x8b"


async def read_body(request: Request, kind: type[B], settings: Settings) -> B:
    body = await receive_body(request, settings.max_body_bytes)
    for size in PREVIEWS:
        if size < len(body):
            _check_start(kind, body[:size], settings)
    try:
        return parse(kind, body)
    except EdFormerError as error:
        # The header alone is not proof of compression: some clients put a character set there, and send plain
        # JSON.
        coded = request.headers.get("content-encoding", "").lower() not in ("", "identity", "utf-8", "utf8")
        if error.field == "body" and (coded or body.startswith(_GZIP)):
            raise Compressed("the body is compressed: send plain JSON", "Content-Encoding") from None
        raise


async def receive_body(request: Request, limit: int) -> bytes:
    # The server takes any number of leading zeros, and `int` does not.
    check_size(int(request.headers.get("content-length", "").lstrip("0") or 0), limit)
    chunks, size = [], 0  # one growing buffer would leave holes in the heap
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            check_size(size := size + len(chunk), limit)
    except ClientDisconnect:  # or the server cut the body short, and left the reason in `refusal`
        raise request.scope.pop("refusal", None) or EdFormerError("ended early", "body") from None
    return b"".join(chunks)


def _check_start(kind: type[Body], start: bytes, settings: Settings) -> None:
    try:
        fields = from_json(start, allow_partial=True)
    except ValueError:  # `parse` will report the error
        return
    for name, value in fields.items() if isinstance(fields, dict) else ():
        if name not in kind.model_fields:
            raise EdFormerError("Extra inputs are not permitted", name[:64])
        if isinstance(value, list) and len(value) > (limit := _most_entries(name, settings)):
            raise TooLarge(f"has {len(value)} entries or more, and the limit is {limit}", name)


def _most_entries(name: str, settings: Settings) -> int:
    if name in ("candidates", "skills", "exclude", "questions"):
        return settings.max_candidates
    return settings.max_learners if name == "user_ids" else settings.max_rows


def path_id(segment: str, name: str) -> Id:
    try:
        return as_id(unquote_to_bytes(segment.encode("latin-1")).decode())
    except UnicodeError:
        raise EdFormerError("is not percent-encoded UTF-8", name) from None
