"""The methods of `Client` and `Predictor` for the catalogue, classes and tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Literal, cast

from edformer.client.rows import Rows, Time, id_text, plain, plain_rows
from edformer.model.ids import Id
from edformer.service.schemas.course import ClassesReply, EditedQuestion, EditReply, StoredClass, TokenReply
from edformer.service.schemas.tutor_replies import ClassForecastReply, ClassReply, Question, QuestionsReply


class CourseMethods(ABC):
    def questions(
        self,
        skill: Id | None = None,
        *,
        search: str | None = None,
        order: Literal["id", "hardest", "easiest"] = "id",
        limit: int = 100,
        cursor: str | None = None,
    ) -> QuestionsReply:
        """A page of the questions, or of one skill's."""
        query = {"search": search, "order": order, "limit": limit, "cursor": cursor}
        query["skill"] = None if skill is None else id_text(skill, "skill")
        return cast(QuestionsReply, self._get("/questions", None, query))

    def question(self, content_id: Id) -> Question:
        return cast(Question, self._get("/questions/{}", id_text(content_id, "content_id"), {}))

    def put_question(self, content_id: Id, **fields: Any) -> EditedQuestion:
        """Add a question, or replace it."""
        return cast(
            EditedQuestion, self._write("PUT", "/questions/{}", id_text(content_id, "content_id"), fields)
        )

    def patch_question(self, content_id: Id, **fields: Any) -> EditedQuestion:
        """Change some fields of a question."""
        return cast(
            EditedQuestion, self._write("PATCH", "/questions/{}", id_text(content_id, "content_id"), fields)
        )

    def post_questions(self, questions: Rows) -> EditReply:
        """Add or change many questions: all of them, or none."""
        return cast(EditReply, self._write("POST", "/questions", None, {"questions": plain_rows(questions)}))

    def put_skill(self, skill: Id, name: str | None = None, requires: Iterable[Id] = ()) -> EditReply:
        body = {"name": name, "requires": list(map(plain, requires))}
        return cast(EditReply, self._write("PUT", "/skills/{}", id_text(skill, "id"), body))

    def classes(self) -> ClassesReply:
        return cast(ClassesReply, self._get("/classes", None, {}))

    def get_class(self, class_id: Id) -> StoredClass:
        return cast(StoredClass, self._get("/classes/{}", id_text(class_id, "class_id"), {}))

    def put_class(self, class_id: Id, user_ids: Iterable[Id], name: str | None = None) -> StoredClass:
        body = {"name": name, "user_ids": list(map(plain, user_ids))}
        return cast(StoredClass, self._write("PUT", "/classes/{}", id_text(class_id, "class_id"), body))

    def class_skills(self, class_id: Id, at: Time | None = None) -> ClassReply:
        return cast(ClassReply, self._write("POST", "/skills", None, {"class_id": class_id, "at": plain(at)}))

    def class_forecast(self, class_id: Id, timestamp: Time | None = None, **test: Any) -> ClassForecastReply:
        """`test` has `questions` or `skills`, and may have `pass_mark`."""
        body = {"class_id": class_id, "timestamp": plain(timestamp), **test}
        return cast(ClassForecastReply, self._write("POST", "/forecast", None, body))

    def token(self, **scope: Any) -> TokenReply:
        """Give `user_id`, `class_ids` or `prefix`, and if you wish `write` and `seconds`."""
        return cast(TokenReply, self._write("POST", "/tokens", None, scope))

    @abstractmethod
    def delete_class(self, class_id: Id) -> None:
        """Remove a class. Its learners stay."""

    @abstractmethod
    def _write(self, method: str, route: str, id_: str | None, body: dict[str, Any]) -> Any:
        """Sends a body. `id_` takes the place of `{}` in the route."""

    @abstractmethod
    def _get(self, route: str, id_: str | None, query: dict[str, Any]) -> Any: ...
