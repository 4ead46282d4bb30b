"""Generates requests that a service must refuse. Most are good ones, of a known learner, with one fault."""

import gzip
import json
import random
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from tests.harness.wire import chunked, head

SETTINGS = {
    "api_key": "writes",
    "read_key": "reads",
    "max_rows": 50,
    "max_candidates": 500,
    "max_learners": 20,
}
"""Of the service that they are for. Small limits make it cheap to pass them."""
KEY = f"Authorization: Bearer {SETTINGS['api_key']}"
LEARNERS, EVENTS = ("ada", "a/b", 7), 40  # it has these, with row n on question n, and groups 0 to 2 of them

_ANYWHERE = [[[]], {"a": {}}, "\ud800", float("nan"), float("inf"), 1 << 64, -(1 << 63) - 1, 1e300, -1.5]
_ID = ["", "x" * 257, "é" * 5000, True, 0.5, [1], "1.23457E+11"]
_OUTCOMES = [[2], [-2], [0.5], ["a"], [1] * 49, "[1", "{}", "[" * 2000, "[1e999]", 1]
_OPTIONS = [[64], [-2], [[1]], [1] * 49, "]", '["\\ud800"]', True]
_TIME = ["soon", "", 1 << 63, -(1 << 63), 0.5, 17 * 10**14, 17 * 10**17]
_WRONG: dict[str, list[Any]] = {
    **{name: [*_ID, None, " "] for name in ("user_id", "content_id")},
    **dict.fromkeys(("row_id", "task_container_id"), _ID),
    **{name: [*_ID, "no such"] for name in ("part", "tag")},
    **{
        name: [1, "1", [None], [""], ["x" * 257], [1] * 501] for name in ("candidates", "exclude", "user_ids")
    },
    **{name: [None, 1, "[]", [None], [{}], [[]]] for name in ("rows", "events")},
    **dict.fromkeys(("answers_correct", "prior_group_answers_correct"), _OUTCOMES),
    **dict.fromkeys(("responses", "prior_group_responses"), _OPTIONS),
    **dict.fromkeys(("timestamp", "at"), _TIME),
    "answers": [1, [None], [{}]],
    "answered_correctly": [2, -1, None, "yes", 0.5],
    "user_answer": [64, -2, "b"],
    "content_type_id": [2, -1, None, "lecture"],
    **{name: [-1, "0:12", 1e16] for name in ("prior_question_elapsed_time", "elapsed_time")},
    "prior_question_had_explanation": [2, "perhaps"],
    "group_num": [-1, None, 1 << 63, "one", 1000],
    "stream": ["", None, 1, "x" * 257, "no such"],
    "questions": [1, "1", [None], [""], ["x" * 257]],
    "pass_mark": [1.01, -0.01, "half"],
    "skills": [1, ["no such"], [None]],
    "target": [1.01, -0.01, "high"],
    "count": [0, 101, None],
    "limit": [0, -1, "all"],
    "policy": ["", "best", None, 1],
    "trial": [2, None],
}
_ODD = [
    0,
    -1,
    1,
    (1 << 63) - 1,
    1 - (1 << 63),
    (1 << 64) - 1,
    1e15,
    5e-324,
    "0",
    "-0",
    "\0",
    "²",
    "9" * 200,
    None,
    [],
]
_ODD_TEXT = [
    "",
    "%",
    "%00",
    "%FF",
    "%ED%A0%80",
    "%2F",
    "..",
    "-1",
    "1e9",
    "9" * 19,
    "-" + "9" * 30,
    "9" * 5000,
    "%C2%B2",
]


class Case(NamedTuple):
    kind: str
    sent: bytes
    certain: bool = True  # if not, it is only odd: it may be answered, but it is for a route that only reads


class BadRequests:
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        self._kinds: dict[Callable[[], bytes], int] = {
            self.wrong_value: 35,
            self.wrong_fields: 8,
            self.contradiction: 14,
            self.mistake: 6,
            self.broken_json: 10,
            self.too_large: 2,
            self.compressed: 1,
            self.wrong_key: 4,
            self.wrong_address: 8,
            self.broken_http: 5,
            self.odd_query: 6,
            self.odd_address: 4,
            self.changed_bytes: 3,
        }

    def case(self) -> Case:
        [make] = self._rng.choices(list(self._kinds), list(self._kinds.values()))
        uncertain = self.odd_query, self.odd_address, self.changed_bytes
        return Case(make.__name__.replace("_", " "), make(), make not in uncertain)

    def wrong_value(self) -> bytes:
        path, body = self._rng.choice([self._change, self._change, self._query])()
        owner, name = self._rng.choice(_fields(body))
        anywhere = _ANYWHERE[:3] if name == "limit" else _ANYWHERE  # a limit may be as large as it likes
        owner[name] = self._rng.choice([*_WRONG[name], *anywhere])
        return self._post(path, body)

    def wrong_fields(self) -> bytes:
        path, body = self._rng.choice([self._change, self._query])()
        required = [
            one for one in _fields(body) if one[1] in ("user_id", "content_id", "user_ids", "group_num")
        ]
        if self._rng.random() < 0.5:
            owner, name = self._rng.choice(required)
            del owner[name]
        else:
            body[self._rng.choice(["", "Rows", "\0", "é" * 999, "\ud800", "__class__"])] = self._rng.choice(
                _ODD
            )
        return self._post(path, body)

    def contradiction(self) -> bytes:
        """Only the store can show it, so the rows before it go most of the way to being written."""
        path, field = self._rng.choice([("/predict", "rows"), ("/events", "events")])
        answer = {"answered_correctly": 1 if path == "/events" else None}
        rows = [self._row() | answer for _ in range(self._rng.randrange(1, 6))]
        for row in rows:
            row[self._rng.choice(list(row))] = self._rng.choice(_ODD)
        number = self._rng.randrange(EVENTS)
        clash = {"user_id": self._rng.choice(LEARNERS), "row_id": number, "content_id": number + 1}
        return self._post(path, {field: [*rows, clash | answer]})

    def mistake(self) -> bytes:
        """It is well formed, but would give wrong results."""
        path, field, outcome = self._rng.choice([("/predict", "rows", None), ("/events", "events", 1)])
        rows = [self._row() | {"answered_correctly": outcome} for _ in range(self._rng.randrange(1, 5))]
        mistakes = [{"timestamp": 10**14}, {"rowId": 1}, {"Time Stamp": 1}, {"groupnum": None}]
        rows[-1] |= self._rng.choice([*mistakes, {"answered_correctly": None if outcome else 1}])
        return self._post(path, {field: rows})

    def broken_json(self) -> bytes:
        path, body = self._change()
        text = json.dumps(body).encode()
        at = self._rng.randrange(len(text))
        stray = self._rng.choice([b"\xff", b"\0", b"\xc0\x80"])
        broken = [text[:at], text[:at] + stray + text[at:], text + text, text.decode().encode("utf-16")]
        return self._post(path, self._rng.choice([*broken, b"[" * 20 * at, b"\0" + self._rng.randbytes(at)]))

    def too_large(self) -> bytes:
        if self._rng.random() < 0.3:
            return head("POST", "/predict", KEY, "Connection: close", length=1 << self._rng.randrange(24, 64))
        return self._post("/predict", {"rows": [self._row()] * self._rng.randrange(51, 300)})

    def compressed(self) -> bytes:
        path, body = self._change()
        return self._post(
            path, gzip.compress(json.dumps(body).encode(), mtime=0), KEY, "Content-Encoding: gzip"
        )

    def wrong_key(self) -> bytes:
        key = self._rng.choice(["", "Bearer", "Bearer reads", "Bearer write", "Basic writes", "Bearer \xff"])
        if self._rng.random() < 0.3:
            return head(
                "DELETE", self._rng.choice(["/users/7", "/users/7/events/1"]), f"Authorization: {key}"
            )
        return self._post(*self._change(), f"Authorization: {key}")

    def wrong_address(self) -> bytes:
        odd, learner = self._rng.choice(_ODD_TEXT), quote(str(self._rng.choice(LEARNERS)), safe="")
        method, target = self._rng.choice(
            [
                ("DELETE", f"/users/{learner}%FF{odd}"),
                ("DELETE", f"/users/{learner}/events/{odd}"),
                ("DELETE", f"/users/{learner}/{odd}"),
                ("GET", f"/users/{learner}/events?limit={odd}"),
                ("GET", f"/users?cursor=x{odd}"),
                ("GET", f"/static/{odd}"),
                (self._rng.choice(["PUT", "PATCH", "OPTIONS", "TRACE", "POST"]), f"/users/{learner}"),
                (self._rng.choice(["GET", "DELETE", "OPTIONS"]), self._rng.choice(["/predict", "*", "//"])),
            ]
        )
        return head(method, target, KEY)

    def broken_http(self) -> bytes:
        path, body = self._change()
        method, path = self._rng.choice([("POST", path), ("DELETE", "/users/7")])
        text, coded = json.dumps(body).encode(), "Transfer-Encoding: chunked"
        header = self._rng.choice(
            [coded, "Content-Length: -1", "No colon", "A b: c", "A: \0", "A: " + "a" * 99_000]
        )
        return self._rng.choice(
            [
                head(method, path, KEY, header, length=len(text)) + text,
                head(method, path, KEY, coded) + chunked([text])[:-5] + self._rng.choice([b"g", b"f" * 17]),
                head(method, path, KEY, "Transfer-Encoding: gzip") + text,
                head(self._rng.choice([method.lower(), "CONNECT", "PRI", "\xff"]), path, KEY),
                head(method, self._rng.choice([f"{path} x", f"{path}\xe9", "http://", path[1:]]), KEY),
                b"\0" + self._rng.randbytes(50),
            ]
        )

    def odd_query(self) -> bytes:
        path, body = self._query()
        name, odd = self._rng.choice(list(body)), self._rng.choice(_ODD)
        body[name] = [odd] if isinstance(body[name], list) else odd
        return self._post(path, body)

    def odd_address(self) -> bytes:
        paths = ["/users?prefix=", "/users?limit=", "/users/", "/users/7/events?offset="]
        paths += [
            "/users/7/skills?at=",
            "/users/7/skills?",
            "/questions/",
            "/questions?skill=",
            "/questions?cursor=",
        ]
        return head("GET", self._rng.choice(paths) + "".join(self._rng.choices(_ODD_TEXT, k=2)), KEY)

    def changed_bytes(self) -> bytes:
        path, body = self._query()
        text = bytearray(json.dumps(body).encode())
        for _ in range(self._rng.randrange(1, 4)):
            text[self._rng.randrange(len(text))] = self._rng.choice(b'0-9e."\\[{,\0\xc3')
        return self._post(path, bytes(text))

    def _row(self) -> dict[str, Any]:
        return {
            "user_id": self._rng.choice([*LEARNERS, "newcomer"]),
            "row_id": self._rng.randrange(1000, 1 << 40),
            "content_id": self._rng.randrange(50),
            "content_type_id": 0,
            "task_container_id": self._rng.randrange(3),
            "timestamp": 1_700_000_000_000,
            "prior_question_elapsed_time": 9000,
            "prior_question_had_explanation": True,
        }

    def _change(self) -> tuple[str, dict[str, Any]]:
        """As it is, it would change the store."""
        rows, answer = (
            [self._row() for _ in range(self._rng.randrange(1, 5))],
            {"answered_correctly": 1, "user_answer": 2, "elapsed_time": 9000},
        )
        ones, group = [1] * EVENTS, {"stream": "default", "group_num": 2}
        prior = {"group_num": 3, "prior_group_answers_correct": ones, "prior_group_responses": ones}
        answers = [{"user_id": one, "row_id": 3} | answer for one in LEARNERS]
        return self._rng.choice(
            [
                ("/predict", {"rows": rows}),
                ("/predict", {"rows": rows} | group | prior),
                ("/events", {"events": [row | answer for row in rows], "trial": False}),
                ("/feedback", {"answers": answers}),
                ("/feedback", group | {"answers_correct": ones, "responses": ones}),
            ]
        )

    def _query(self) -> tuple[str, dict[str, Any]]:
        shared = {"user_id": self._rng.choice(LEARNERS), "timestamp": 1, "target": 0.7, "candidates": [1, 2]}
        return self._rng.choice(
            [
                ("/rank", shared | {"limit": 2, "part": None, "tag": None, "prior_question_elapsed_time": 1}),
                ("/next", shared | {"policy": "review", "count": 2, "skills": None, "exclude": [1]}),
                ("/next", shared | {"policy": "practice", "part": None}),
                ("/skills", {"user_ids": [7, "nobody"], "at": 1}),
                ("/forecast", {"user_id": 7, "questions": [1, 2], "timestamp": 1}),
            ]
        )

    def _post(self, path: str, body: dict[str, Any] | bytes, *headers: str) -> bytes:
        content, headers = body if isinstance(body, bytes) else json.dumps(body).encode(), headers or (KEY,)
        if self._rng.random() < 0.1:
            headers += "Connection: Upgrade", "Upgrade: h2c"
        if content and self._rng.random() < 0.1:
            return head("POST", path, *headers, "Transfer-Encoding: chunked") + chunked([content])
        return head("POST", path, *headers, length=len(content)) + content


def _fields(body: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    """Each field, with the object that has it."""
    rows = [row for name in ("rows", "events", "answers") for row in body.get(name, ())]
    return [(owner, name) for owner in [body, *rows] for name in owner]
