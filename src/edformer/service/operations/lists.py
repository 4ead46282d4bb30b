"""The work of the routes that list learners, questions and skills."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from bisect import bisect_right
from itertools import islice

import numpy as np

from edformer.errors import EdFormerError, NotFound
from edformer.model.ids import Id, as_id, code_of, natural_order
from edformer.model.skills.odds import sigmoid
from edformer.model.words import folded, matcher
from edformer.service.engine.engine import Engine
from edformer.service.operations.naming import Naming
from edformer.service.operations.scope import EVERYTHING, Scope
from edformer.service.operations.tutoring import most_learners
from edformer.service.schemas import tutor_replies as replies
from edformer.service.schemas.requests import QuestionsQuery, UsersQuery
from edformer.state.directory import ids_to_search, list_among, list_learners


class Lists:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._settings, self._curriculum = engine, engine.settings, engine.model.curriculum
        self._naming = Naming(engine)

    def users(self, query: UsersQuery, scope: Scope = EVERYTHING) -> replies.UsersReply:
        store, page = self._engine.store, (query.limit, query.cursor or None)
        asked = self._naming.prefix(query.prefix)
        prefix = max(asked, scope.prefix or "", key=len)
        if scope.prefix is None or not (prefix.startswith(asked) and prefix.startswith(scope.prefix)):
            listed, cursor = list_among(
                store, (id_ for id_ in scope.learners if id_.startswith(asked)), query.search, *page
            )
        elif query.search is None:
            listed, cursor = list_learners(store, prefix, *page)
        else:
            listed, cursor = list_among(store, ids_to_search(store, prefix), query.search, *page)
        users = [
            replies.ListedUser(user_id=as_id(learner_id), events=events, last_time=last_time)
            for learner_id, events, last_time in listed
        ]
        return replies.UsersReply(users=users, next=cursor)

    def questions(self, query: QuestionsQuery, scope: Scope = EVERYTHING) -> replies.QuestionsReply:
        """A page of questions. The cursor holds an id, not a position, so it outlasts a change of model."""
        curriculum, texts = self._curriculum, self._curriculum.texts
        rows = (
            curriculum.questions_of(self._naming.skill(query.skill, "skill"))
            if query.skill
            else np.arange(len(texts))
        )
        ease = curriculum.easiness * {"id": 0, "hardest": 1, "easiest": -1}[query.order]
        rows = rows[np.argsort(ease[rows], kind="stable")]
        if query.cursor:
            last = bisect_right(texts, natural_order(_id_in(query.cursor)), key=natural_order) - 1
            level = ease[last] if last >= 0 else -np.inf
            rows = rows[(ease[rows] > level) | ((ease[rows] == level) & (rows > last))]
        matches = matcher(query.search or "")
        found = (row for row in rows.tolist() if matches(folded(curriculum.contents[row].title or "")))
        page = list(islice(found, query.limit))
        is_last = next(found, None) is None
        cursor = None if is_last else urlsafe_b64encode(texts[page[-1]].encode()).decode().rstrip("=")
        return replies.QuestionsReply(questions=[self._question(row, scope) for row in page], next=cursor)

    def question(self, content_id: Id, scope: Scope = EVERYTHING) -> replies.Question:
        code = code_of(self._naming.listed(content_id, "content_id"))
        [row] = self._curriculum.rows(np.array([code])).tolist()
        if row < 0:
            raise NotFound("the model has no such question", "content_id")
        return self._question(row, scope)

    def skills(self) -> replies.SkillListReply:
        curriculum = self._curriculum
        counts = np.bincount(curriculum.in_use.skill, minlength=curriculum.size)[:-1].tolist()
        skills = [
            replies.ListedSkill(
                id=id_, name=name, requires=[curriculum.ids[one] for one in requires], questions=count
            )
            for id_, name, requires, count in zip(
                curriculum.ids, curriculum.names, curriculum.requires, counts, strict=True
            )
        ]
        return replies.SkillListReply(
            mastery=self._settings.mastery, max_learners=most_learners(self._engine), skills=skills
        )

    def _question(self, row: int, scope: Scope) -> replies.Question:
        curriculum, content = self._curriculum, self._curriculum.contents[row]
        return replies.Question(
            content_id=as_id(curriculum.texts[row]),
            title=content.title,
            part=None if content.part is None else as_id(content.part),
            tags=[as_id(tag) for tag in content.tags],
            correct_answer=None if scope.kind == "learner" else content.correct_option,
            attributes={}
            if scope.kind == "learner"
            else content.attributes or {},  # they may hold the answer
            retired=bool(content.retired),
            answers=int(curriculum.answers[row]),
            difficulty=round(float(sigmoid(-curriculum.easiness[row])), 4),
        )


def _id_in(cursor: str) -> str:
    try:
        return urlsafe_b64decode(cursor + "==").decode()
    except ValueError:
        raise EdFormerError("is not one that this list gave", "cursor") from None
