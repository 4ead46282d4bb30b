"""The requests and replies of the routes that edit the catalogue, keep classes and make tokens."""

from typing import Annotated, Any

from pydantic import Field, PlainValidator
from typing_extensions import TypedDict

from edformer.model import ids
from edformer.model.difficulty import WORDS
from edformer.model.events import MAX_OPTIONS
from edformer.service.schemas.requests import Attributes, Body, Id, Ids
from edformer.service.schemas.tutor_replies import Question

MOST_QUESTIONS = 10_000  # in one edit


def _difficulty(given: Any) -> str | float:
    if isinstance(given, str) and (word := " ".join(given.lower().replace("_", " ").split())) in WORDS:
        return word
    try:
        number = (
            float(given.removesuffix("%")) / (100 if "%" in given else 1) if isinstance(given, str) else given
        )
        if not isinstance(number, bool) and abs(number) < 1e9:
            return float(number)
    except (TypeError, ValueError):
        pass
    raise ValueError("is not a difficulty: send easy, medium or hard, or a number")


Text = Annotated[str, Field(max_length=2000)]
SomeIds = Annotated[Ids, Field(max_length=256)]


class QuestionEdit(Body):
    """PUT clears what is left out, and PATCH and POST keep it. Null clears a field."""

    title: Text | None = None
    part: Id | None = None
    tags: SomeIds | None = None
    correct_answer: Annotated[int, Field(ge=0, lt=MAX_OPTIONS)] | None = None
    difficulty: (
        Annotated[str | float, PlainValidator(_difficulty, json_schema_input_type=str | float)] | None
    ) = None
    retired: bool | None = None
    attributes: Attributes | None = None
    reset: bool = False


class NamedQuestionEdit(QuestionEdit):
    content_id: Id


class QuestionsRequest(Body):
    questions: Annotated[list[NamedQuestionEdit], Field(fail_fast=True, max_length=MOST_QUESTIONS)]


class SkillEdit(Body):
    name: Text | None = None
    requires: SomeIds = Field(default_factory=list)


class ClassEdit(Body):
    name: Text | None = None
    user_ids: Ids


class TokenRequest(Body):
    """Give one of `user_id` for a learner, `class_ids` for a teacher, and `prefix` for a school."""

    user_id: Id | None = None
    class_ids: Annotated[SomeIds, Field(min_length=1)] | None = None
    prefix: Annotated[str, Field(min_length=1)] | None = None
    write: bool = False
    seconds: Annotated[int, Field(ge=1, le=30 * 86_400)] = 3600


class EditReply(TypedDict):
    catalogue_version: int


class EditedQuestion(Question, EditReply):
    pass


class StoredClass(TypedDict):
    class_id: ids.Id
    name: str | None
    user_ids: list[ids.Id]


class ListedClass(TypedDict):
    class_id: ids.Id
    name: str | None
    size: int


class ClassesReply(TypedDict):
    classes: list[ListedClass]


class TokenReply(TypedDict):
    token: str
    expires: int
