"""The work of the routes that edit the catalogue. An edit is checked whole, against the latest version."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from edformer.errors import EdFormerError, NotFound
from edformer.model.catalogue import Catalogue, Content, Skill
from edformer.model.difficulty import as_easiness
from edformer.model.edits import EASINESS, RESET, Edits, Entry, circle_in, content_of, skill_key
from edformer.model.folder.edition import Edition
from edformer.model.ids import Id, as_id
from edformer.service.engine.engine import Engine
from edformer.service.engine.live import Live
from edformer.service.operations.lists import Lists
from edformer.service.operations.naming import Naming
from edformer.service.schemas import course

_BLANK: Entry = Content()._asdict() | {"tags": [], EASINESS: None}


class Authoring:
    def __init__(self, live: Live) -> None:
        self._live, self._naming = live, Naming(live.engine)

    def put_question(self, content_id: Id, sent: course.QuestionEdit) -> course.EditedQuestion:
        return self._one(content_id, sent, _BLANK)

    def patch_question(self, content_id: Id, sent: course.QuestionEdit) -> course.EditedQuestion:
        return self._one(content_id, sent, None)

    def post_questions(self, request: course.QuestionsRequest) -> course.EditReply:
        sent: dict[str, tuple[str, course.QuestionEdit]] = {}
        for at, one in enumerate(request.questions):
            place = f"questions[{at}]."
            if (id_ := str(self._naming.listed(one.content_id, place + "content_id"))) in sent:
                raise EdFormerError(f"is the same as that of {sent[id_][0][:-1]}", place + "content_id")
            sent[id_] = place, one
        entries = self._entries(sent)
        return self._reply(self._live.edit(lambda edition: _change(edition, entries, "questions")))

    def put_skill(self, skill_id: Id, sent: course.SkillEdit) -> course.EditReply:
        places = {"id": skill_id} | {f"requires[{at}]": one for at, one in enumerate(sent.requires)}
        ids = {field: str(self._naming.listed(one, field)) for field, one in places.items()}
        own, *requires = ids.values()
        new = Skill(sent.name or None, tuple(dict.fromkeys(requires)))

        def propose(edition: Edition) -> Edits:
            catalogue = edition.folder.catalogue
            kind, known = catalogue.skill_kind, catalogue.skill_ids(edition.own.vocabulary.questions)
            for field, id_ in ids.items():
                if id_ not in known:
                    raise EdFormerError(f"there is no skill {id_!r}: add a question that has it first", field)
            stored = {
                key: Skill(None, tuple(skill_key(kind, other) for other in entry["requires"]))
                for key, entry in (edition.edits.skills | {skill_key(kind, own): new._asdict()}).items()
                if key.startswith(skill_key(kind, ""))
            }
            hidden = [
                key.partition(":")[2] for key in circle_in(stored)
            ]  # through skills with no question now
            if circle := circle_in(catalogue.skills | {own: new}) or hidden:
                shown = " requires ".join(map(repr, [*circle[:12], circle[0]]))
                raise EdFormerError(f"the requirements would form a circle: {shown}", "requires")
            return Edits(skills={skill_key(kind, own): {"name": new.name, "requires": list(new.requires)}})

        return self._reply(self._live.edit(propose))

    def _one(self, content_id: Id, sent: course.QuestionEdit, blank: Entry | None) -> course.EditedQuestion:
        """Without `blank` for the fields that were not sent, the question must exist."""
        id_ = str(self._naming.listed(content_id, "content_id"))
        entry = (blank or {}) | self._entries({id_: ("", sent)})[id_]

        def propose(edition: Edition) -> Edits:
            if not (blank or edition.has(id_)):
                raise NotFound("there is no such question: PUT adds one", "content_id")
            return _change(edition, {id_: entry}, "tags")

        engine = self._live.edit(propose)
        return {**Lists(engine).question(as_id(id_)), "catalogue_version": engine.model.edition.edits.version}

    def _entries(self, sent: Mapping[str, tuple[str, course.QuestionEdit]]) -> dict[str, Entry]:
        """`sent` has each question's edit, after its place in the request."""
        difficulties = {id_: one.difficulty for id_, (_, one) in sent.items() if one.difficulty is not None}
        reading, easiness = as_easiness(difficulties)
        numbers = {one: id_ for id_, one in difficulties.items() if isinstance(one, float)}
        if reading.startswith("a scale") and len(numbers) == 1:
            raise EdFormerError(
                "is on no known scale: send a word such as hard, or a chance of a wrong answer such as 0.4",
                sent[next(iter(numbers.values()))][0] + "difficulty",
            )
        entries = {}
        for id_, (place, one) in sent.items():
            tags = (self._naming.listed(tag, f"{place}tags[{at}]") for at, tag in enumerate(one.tags or ()))
            values: dict[str, tuple[str, Any]] = {
                "title": ("title", one.title or None),
                "part": (
                    "part",
                    None if one.part is None else str(self._naming.listed(one.part, f"{place}part")),
                ),
                "tags": ("tags", list(dict.fromkeys(map(str, tags)))),
                "correct_answer": ("correct_option", one.correct_answer),
                "difficulty": (EASINESS, easiness.get(id_)),
                "retired": ("retired", one.retired),
                "attributes": ("attributes", one.attributes or None),
            }
            entries[id_] = dict(values[name] for name in values if name in one.model_fields_set)
            entries[id_] |= {RESET: True} if one.reset else {}
        return entries

    @staticmethod
    def _reply(engine: Engine) -> course.EditReply:
        return course.EditReply(catalogue_version=engine.model.edition.edits.version)


def _change(edition: Edition, entries: Mapping[str, Entry], field: str) -> Edits:
    edits, catalogue = edition.edits, edition.folder.catalogue
    merged = {
        id_: edits.questions.get(id_, {}) | entry | ({RESET: edits.version + 1} if RESET in entry else {})
        for id_, entry in entries.items()
    }
    edited = {id_: content_of(catalogue.questions.get(id_), entry) for id_, entry in entries.items()}
    _check_kind(catalogue, replace(catalogue, questions=catalogue.questions | edited), edition, field)
    return Edits(questions=merged)


def _check_kind(before: Catalogue, after: Catalogue, edition: Edition, field: str) -> None:
    """The first tag makes tags the skills, which would leave every question that has none without a skill."""
    if (kind := after.skill_kind) not in (before.skill_kind, "question"):
        contents = [
            after.questions.get(id_, Content())
            for id_ in {*after.questions, *edition.own.vocabulary.questions}
        ]
        if bare := sum(not (one.retired or (one.tags if kind == "tag" else one.part)) for one in contents):
            raise EdFormerError(
                f"this would make the {kind}s the skills, and {bare:,} questions have none: give each "
                "one, in a single POST /questions",
                field,
            )
