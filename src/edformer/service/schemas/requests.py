"""The bodies of requests. Riiid's column names stop here."""

from typing import Annotated, Any, ClassVar, Literal, TypeVar

import orjson
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import core_schema

from edformer.errors import EdFormerError, TooLarge
from edformer.model import attributes
from edformer.model.events import MAX_OPTIONS, NO_TIME
from edformer.model.ids import LARGEST_EXACT


def _whole(number: float) -> int:
    """Accepts a whole float as an id, since a frame holds a column of integers with gaps as floats."""
    if not number.is_integer():
        raise ValueError
    return int(number)


_ID = core_schema.union_schema(
    [
        core_schema.int_schema(strict=True, ge=-LARGEST_EXACT, le=LARGEST_EXACT),
        core_schema.str_schema(strict=True, min_length=1),
        # A larger integer becomes text, so that the reader of a reply that repeats it does not round it.
        core_schema.no_info_after_validator_function(
            str, core_schema.int_schema(strict=True, ge=-(1 << 63), lt=1 << 64)
        ),
        core_schema.no_info_after_validator_function(
            _whole, core_schema.float_schema(strict=True, gt=-LARGEST_EXACT, lt=LARGEST_EXACT)
        ),
    ],
    custom_error_type="id",
    custom_error_message="An id must be a 64-bit integer or text that is not empty",
    mode="left_to_right",
)
_ID_DESCRIBED = WithJsonSchema({"anyOf": [{"type": "integer"}, {"type": "string", "minLength": 1}]})
Id = Annotated[int | str, GetPydanticSchema(lambda _type, _handler: _ID), _ID_DESCRIBED]
Time = Annotated[int, Field(gt=NO_TIME, lt=1 << 63)]
Elapsed = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False)]
GroupNumber = Annotated[int, Field(ge=0, lt=1 << 63)]
Stream = Annotated[str, Field(min_length=1)]
Option = Annotated[int, Field(ge=-1, lt=MAX_OPTIONS)]
Chance = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Attributes = Annotated[
    attributes.Attributes,
    PlainValidator(attributes.checked, json_schema_input_type=dict[str, float | str | bool | None]),
]
Ids = Annotated[list[Id], Field(fail_fast=True)]
Search = Annotated[str, Field(max_length=256)]
PageSize = Annotated[int, Field(ge=1, le=1000)]


def _parse_list(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return orjson.loads(value.replace("None", "null").strip() or "null")
    except orjson.JSONDecodeError:
        raise ValueError('text here must be a list, such as "[1, 0, -1]"') from None


_Outcomes = Annotated[list[Annotated[int, Field(ge=-1, le=1)] | None], Field(fail_fast=True)] | None
_Options = Annotated[list[Option | None], Field(fail_fast=True)] | None
Outcomes = Annotated[_Outcomes, BeforeValidator(_parse_list, json_schema_input_type=_Outcomes | str)]
Options = Annotated[_Options, BeforeValidator(_parse_list, json_schema_input_type=_Options | str)]


class Body(BaseModel):
    """A misspelt field is refused: ignoring it could lose outcomes."""

    model_config = ConfigDict(extra="forbid")


class Moment(BaseModel):
    timestamp: Time | None = None
    prior_question_elapsed_time: Elapsed | None = None
    prior_question_had_explanation: bool | None = None
    attributes: Attributes | None = None


class GroupFields(BaseModel):
    group_num: GroupNumber | None = None
    prior_group_answers_correct: Outcomes = None
    prior_group_responses: Options = None


class Row(Moment, GroupFields):
    """Other fields are ignored, so a row may keep its log's other columns. A misspelt one is refused."""

    model_config = ConfigDict(extra="allow")

    user_id: Id
    content_id: Id
    row_id: Id | None = None
    content_type_id: Annotated[int, Field(ge=0, le=1)] = 0
    task_container_id: Id | None = None
    answered_correctly: SkipJsonSchema[Any] = None  # these two are read only to refuse them
    score: SkipJsonSchema[Any] = None


class PredictRequest(Body, GroupFields):
    listed_as: ClassVar[str] = "rows"
    rows: Annotated[list[Row], Field(fail_fast=True)]
    stream: Stream = "default"
    verbatim: bool = False


class AnsweredRow(Row):
    """A question with its outcome, or a lecture."""

    answered_correctly: Annotated[int, Field(ge=-1, le=1)] | None = None
    score: Chance | None = None
    user_answer: Option | None = None
    elapsed_time: Elapsed | None = None


class EventsRequest(Body):
    listed_as: ClassVar[str] = "events"
    events: Annotated[list[AnsweredRow], Field(fail_fast=True)]
    trial: bool = False
    verbatim: bool = False


class EventAnswer(BaseModel):
    model_config = ConfigDict(extra="allow")

    user_id: Id
    row_id: Id
    answered_correctly: Annotated[int, Field(ge=0, le=1)] | None = None
    score: Chance | None = None
    attributes: Attributes | None = None
    user_answer: Option | None = None
    elapsed_time: Elapsed | None = None


class FeedbackRequest(Body):
    """Either `answers`, or a group's number with its outcomes by position."""

    listed_as: ClassVar[str] = "answers"
    answers: Annotated[list[EventAnswer], Field(fail_fast=True)] | None = None
    stream: Stream = "default"
    group_num: GroupNumber | None = None
    answers_correct: Outcomes = None
    responses: Options = None


class RankRequest(Body, Moment):
    """Give `candidates`, `part` or `tag`; several narrow each other. With none, all questions are ranked."""

    user_id: Id
    candidates: Ids | None = None
    part: Id | None = None
    tag: Id | None = None
    target: Chance | None = None
    limit: Annotated[int, Field(ge=1)] | None = None


class NextRequest(Body, Moment):
    """`skills`, `candidates` and `part` narrow the choice, and each other."""

    user_id: Id
    policy: Literal["practice", "review", "placement", "random"] = "practice"
    count: Annotated[int, Field(ge=1, le=100)] = 1
    target: Chance = 0.7
    skills: Ids | None = None
    candidates: Ids | None = None
    part: Id | None = None
    exclude: Ids | None = None


class ForecastRequest(Body, Moment):
    """Give `user_id`, `user_ids` or `class_id`, and `questions` or `skills`."""

    user_id: Id | None = None
    user_ids: Ids | None = None
    class_id: Id | None = None
    questions: Annotated[Ids, Field(min_length=1)] | None = None
    skills: Annotated[Ids, Field(min_length=1)] | None = None
    pass_mark: Chance = 0.5


class SkillsRequest(Body):
    """Give `user_ids` or `class_id`."""

    user_ids: Ids | None = None
    class_id: Id | None = None
    at: Time | None = None


class SkillsQuery(Body):
    at: Time | None = None


class UsersQuery(Body):
    prefix: str = ""
    search: Search | None = None
    limit: PageSize = 100
    cursor: str | None = None


class QuestionsQuery(Body):
    skill: str | None = None
    search: Search | None = None
    order: Literal["id", "hardest", "easiest"] = "id"
    limit: PageSize = 100
    cursor: str | None = None


class Page(Body):
    """The query of a learner's history."""

    offset: int = 0
    limit: PageSize = 100


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"is over the limit of {limit} bytes", "body")


B = TypeVar("B", bound=Body)


def parse(kind: type[B], body: bytes | bytearray) -> B:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:64]}" for step in first["loc"])
        raise EdFormerError(first["msg"].removeprefix("Value error, "), path[1:] or "body") from None
