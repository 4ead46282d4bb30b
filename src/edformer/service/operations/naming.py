"""Tidies the ids of a request by the same rule as the ids in files.

An id stands for its tidy form, unless the model or the store already has it exactly as it was sent, which can
happen after a verbatim log or an earlier release. If all of a request's ids are tidy, this module reads
nothing from the store.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar, cast

from edformer.errors import EdFormerError
from edformer.model.ids import BLANKS, LOST_DIGITS, Id, code_of, composed, is_rounded, tidy
from edformer.service.engine.engine import Engine
from edformer.service.operations.changes import check_count, check_id
from edformer.service.schemas.requests import EventsRequest, FeedbackRequest, PredictRequest
from edformer.state import groups
from edformer.state.learner import PREFIX
from edformer.state.stores.store import ABSENT, Read

Changing = TypeVar("Changing", bound=PredictRequest | FeedbackRequest | EventsRequest)
_ROW_IDS = "user_id", "row_id", "content_id", "task_container_id"


class Naming:
    def __init__(self, engine: Engine) -> None:
        self._store, self._settings, self._model = engine.store, engine.settings, engine.model
        self._residents = engine.residents

    def listed(self, sent: Id, field: str) -> Id:
        """The id that `sent` stands for, where it names a question, a lecture, a part or a skill."""
        return self._read(sent, field, self._model.untidy_ids.__contains__)

    def new(self, sent: Id, field: str) -> str:
        """The id of something that was never stored in an untidy form."""
        return str(self._read(sent, field))

    def by_code(self, sent: Sequence[Id], field: str) -> dict[int, Id]:
        """Maps the code of each question that is meant to its id as it was sent."""
        check_count(len(sent), self._settings.max_candidates, field)
        return {code_of(self.listed(one, f"{field}[{at}]")): one for at, one in enumerate(sent)}

    def skill(self, sent: Id, field: str) -> int:
        """The skill's number in the curriculum."""
        if (number := self._model.curriculum.numbers.get(str(self.listed(sent, field)))) is None:
            raise EdFormerError(f"there is no skill {sent!r}", field)
        return number

    def learner(self, sent: Id, field: str = "user_id") -> str:
        return str(self._read(sent, field, lambda text: bool(self._stored([text]))))

    def row(self, learner_id: str, sent: Id) -> Id:
        return self._read(sent, "row_id", lambda text: bool(self._contents(learner_id, [code_of(text)])))

    def prefix(self, sent: str) -> str:
        """Tidies only the prefix's Unicode form, since `ann ` begins `ann b`, and `7.0` begins `7.01`."""
        check_id(sent, "prefix", self._settings)
        if composed(sent) == sent or self._store.ordered_keys(PREFIX + sent, None, 1):
            return sent
        return composed(sent)

    def tidied(self, request: Changing, rows: Sequence[Any]) -> Changing:
        """The request, or a copy in which each untidy id is replaced by the id that it stands for."""
        changed: dict[str, Any] = {}
        if not isinstance(request, EventsRequest) and self._is_odd(request.stream):
            numbers = {request.group_num, *(vars(row).get("group_num") for row in rows)}
            changed["stream"] = self._read(
                request.stream, "stream", lambda text: self._has_group(text, numbers)
            )
        if any(self._has_odd_id(vars(row)) for row in rows):
            changed[request.listed_as] = self._tidy_rows(rows, request.listed_as)
        return cast(Changing, request.model_copy(update=changed)) if changed else request

    def _has_odd_id(self, row: dict[str, Any]) -> bool:
        texts = [sent for name in _ROW_IDS if isinstance(sent := row.get(name), str)]
        return bool(texts) and (any(map(self._is_odd, texts)) or _is_blank(row.get("task_container_id")))

    def _tidy_rows(self, rows: Sequence[Any], listed_as: str) -> list[Any]:
        """Tidies the rows' ids. The store is asked only about untidy ones."""
        stored = self._stored({row.user_id for row in rows if self._is_odd(row.user_id)})
        learners = [
            str(self._read(row.user_id, f"{listed_as}[{at}].user_id", stored.__contains__))
            for at, row in enumerate(rows)
        ]
        sought: dict[str, list[int]] = {}
        for learner_id, row in zip(learners, rows, strict=True):
            if row.row_id is not None and (
                self._is_odd(row.row_id) or self._is_odd(vars(row).get("content_id"))
            ):
                sought.setdefault(learner_id, []).append(code_of(row.row_id))
        contents = {learner_id: self._contents(learner_id, codes) for learner_id, codes in sought.items()}
        return [
            self._tidy_row(row, f"{listed_as}[{at}]", learner_id, contents.get(learner_id, {}))
            for at, (learner_id, row) in enumerate(zip(learners, rows, strict=True))
        ]

    def _tidy_row(self, row: Any, field: str, learner_id: str, contents: dict[int, int]) -> Any:
        """A repeat of a stored event keeps its ids, or it would count twice or contradict that event."""
        ids: dict[str, Id | None] = {"user_id": learner_id}
        content = None if row.row_id is None else contents.get(code_of(row.row_id))
        if row.row_id is not None and content is None:
            ids["row_id"] = self._read(row.row_id, f"{field}.row_id")
        if (sent := vars(row).get("content_id")) is not None and code_of(sent) != content:
            ids["content_id"] = self.listed(sent, f"{field}.content_id")
        if (sent := vars(row).get("task_container_id")) is not None:
            check_id(sent, name := f"{field}.task_container_id", self._settings)
            ids["task_container_id"] = None if _is_blank(tidy(str(sent))) else self._read(sent, name)
        return row.model_copy(update=ids)

    def _read(self, sent: Id, field: str, is_known: Callable[[str], bool] = lambda _: False) -> Id:
        check_id(sent, field, self._settings)
        if not self._is_odd(sent) or is_known(str(sent)):
            return sent
        if not (text := tidy(str(sent))):
            raise EdFormerError("is blank: send an integer, or text that is more than spaces", field)
        if is_rounded(text):
            raise EdFormerError(LOST_DIGITS, field)
        return text

    def _is_odd(self, sent: Id | None) -> bool:
        """Whether an id is untidy or rounded. An overlong id does not count, since it will be refused."""
        return (
            isinstance(sent, str)
            and len(sent) <= self._settings.max_id_length
            and (tidy(sent) != sent or is_rounded(sent))
        )

    def _stored(self, learner_ids: Collection[str]) -> set[str]:
        found = self._store.read([Read(PREFIX + learner_id, ()) for learner_id in learner_ids])
        return {
            learner_id for learner_id, one in zip(learner_ids, found, strict=True) if one.version != ABSENT
        }

    def _has_group(self, stream: str, numbers: set[int | None]) -> bool:
        """Whether the stream is under way: it has one of these groups, or the one before."""
        keys = [groups.group_key(stream, at - back) for at in numbers if at is not None for back in (0, 1)]
        return any(group.version != ABSENT for group in groups.read(self._store, keys))

    def _contents(self, learner_id: str, rows: Sequence[int]) -> dict[int, int]:
        """The content of each of the rows that the learner has. An unreadable record is reported on use."""
        with self._residents.hold([learner_id]) as [learner]:
            history = learner.history
            return {row: history.entry(number).content for row, number in history.find_all(rows).items()}


def _is_blank(container: Id | None) -> bool:
    """Whether text such as `nan` stands for no container. As an id, it would put all such rows in one."""
    return isinstance(container, str) and container.lower() in BLANKS
