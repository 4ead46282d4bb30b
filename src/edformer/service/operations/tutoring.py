"""The work of the routes about skills and the next question, from a parsed request to its reply."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from edformer.errors import EdFormerError, NotFound, TooLarge
from edformer.model.ids import Id, as_id, code_of
from edformer.model.skills.curriculum import Pool
from edformer.model.skills.odds import Array
from edformer.service.engine.engine import Engine
from edformer.service.engine.slices import Sliced
from edformer.service.engine.tutor import QUESTIONS_A_SKILL
from edformer.service.operations.changes import check_count, moment_of
from edformer.service.operations.classes import Classes
from edformer.service.operations.clock import Clock
from edformer.service.operations.naming import Naming
from edformer.service.operations.scope import EVERYTHING, Scope
from edformer.service.schemas import tutor_replies as replies
from edformer.service.schemas.requests import ForecastRequest, NextRequest, SkillsRequest
from edformer.service.tutoring.choice import Choice, NextQuery
from edformer.service.tutoring.policies import REASONS, STUCK
from edformer.service.tutoring.standing import DUE, MASTERED, Standing

MOST_STATES = 500_000  # learners times skills in one reply, which is then about 80 MB
MOST_QUESTIONS = 1000  # in a test
_LOADING_COST = 20  # reading a learner takes about as long as scoring so many questions


def most_learners(engine: Engine) -> int:
    """The most learners whose skills one request may ask for."""
    return min(
        engine.settings.max_learners, max(1, MOST_STATES // max(1, len(engine.model.curriculum.skills)))
    )


class Tutoring:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._settings, self._curriculum = engine, engine.settings, engine.model.curriculum
        self._versions, self._clock, self._naming = engine.model.versions, Clock(engine), Naming(engine)

    def skills(self, user_id: Id, at: int | None) -> replies.SkillsReply:
        self._clock.check_asked(at, "at")
        if not (standing := self._engine.tutor.standing(self._naming.learner(user_id), at)):
            raise NotFound("there is no such learner", "user_id")
        return replies.SkillsReply(**self._versions, skills=self._states(standing))

    def sliced_class(self, request: SkillsRequest, scope: Scope = EVERYTHING) -> Sliced[replies.ClassReply]:
        _check_one_of(request, "user_ids", "class_id")
        self._clock.check_asked(request.at, "at")
        user_ids, skills = self._members(request, scope), len(self._curriculum.skills)
        if len(user_ids) > (most := most_learners(self._engine)):
            raise TooLarge(f"with {skills} skills, a request may name {most} learners", "user_ids")

        def states(learner_id: str) -> dict[str, Any] | None:
            standing = self._engine.tutor.standing(learner_id, request.at)
            return standing and {"skills": self._states(standing)}

        return cast(replies.ClassReply, (yield from self._for_each(user_ids, states, skills // 8)))

    def sliced_forecast(
        self, request: ForecastRequest, scope: Scope = EVERYTHING
    ) -> Sliced[replies.ForecastReply | replies.ClassForecastReply]:
        self._clock.check_asked(request.timestamp, "timestamp")
        _check_one_of(request, "user_id", "user_ids", "class_id")
        _check_one_of(request, "questions", "skills")
        check_count(len(asked := request.questions or ()), MOST_QUESTIONS, "questions")
        codes = [code_of(self._naming.listed(one, f"questions[{at}]")) for at, one in enumerate(asked)]
        skills = np.unique(self._skills(request.skills or (), MOST_QUESTIONS // QUESTIONS_A_SKILL))
        test = (
            np.array(codes, np.int64) if codes else None,
            skills,
            moment_of(request),
            request.pass_mark,
        )
        if request.user_id is not None:
            result, _ = self._engine.tutor.forecast(self._naming.learner(request.user_id), *test)
            return cast(replies.ForecastReply, {**self._versions, **result._asdict()})

        def figures(learner_id: str) -> dict[str, Any] | None:
            result, is_known = self._engine.tutor.forecast(learner_id, *test)
            return result._asdict() if is_known else None

        user_ids = self._members(request, scope)
        return cast(replies.ClassForecastReply, (yield from self._for_each(user_ids, figures, len(codes))))

    def _members(self, request: SkillsRequest | ForecastRequest, scope: Scope) -> list[Id]:
        if request.class_id is not None:
            return Classes(self._engine).get(request.class_id, scope)["user_ids"]
        check_count(len(request.user_ids or ()), self._settings.max_learners, "user_ids")
        return request.user_ids or []

    def _for_each(
        self, user_ids: Sequence[Id], fields: Callable[[str], dict[str, Any] | None], cost: int
    ) -> Sliced[dict[str, Any]]:
        """The reply about a class. `cost` is that of one learner, counted as questions to score."""
        places: dict[str, int] = {}
        for position, user_id in enumerate(user_ids):
            places.setdefault(self._naming.learner(user_id, f"user_ids[{position}]"), position)
        learners, unknown = [], []
        for done, (learner_id, position) in enumerate(places.items()):
            yield (len(places) - done) * (_LOADING_COST + cost)
            try:
                own = fields(learner_id)
            except EdFormerError as error:
                error.field = error.field or f"user_ids[{position}]"
                raise
            if own:
                learners.append({"user_id": user_ids[position], **own})
            else:
                unknown.append(user_ids[position])
        return {**self._versions, "learners": learners, "unknown": unknown}

    def _skills(self, sent: Sequence[Id], limit: int) -> Array:
        check_count(len(sent), limit, "skills")
        return np.array([self._naming.skill(one, f"skills[{at}]") for at, one in enumerate(sent)], np.int64)

    def next(self, request: NextRequest) -> replies.NextReply:
        self._clock.check_asked(request.timestamp, "timestamp")
        learner_id = self._naming.learner(request.user_id)
        named, skills = self._naming.by_code(request.candidates or (), "candidates"), None
        if request.skills is not None:
            skills = self._skills(request.skills, self._settings.max_candidates)
        pool = self._pool(None if request.candidates is None else list(named), request.part)
        exclude = np.array(list(self._naming.by_code(request.exclude or (), "exclude")), np.int64)
        query = NextQuery(request.policy, request.count, request.target, pool, skills, exclude)
        choices, standing = self._engine.tutor.next(learner_id, query, moment_of(request))
        questions = [self._suggestion(choice, standing, named) for choice in choices]
        return replies.NextReply(**self._versions, questions=questions)

    def _pool(self, named: list[int] | None, part: Id | None) -> Pool:
        """The questions to choose from. Retired questions are included only if they are named."""
        in_use = self._curriculum.in_use
        if named is None and part is None:
            return in_use
        codes = in_use.codes if named is None else np.array(sorted(named), np.int64)
        if part is not None:
            members = self._engine.model.skills.members("part", self._naming.listed(part, "part"))
            codes = codes[np.isin(codes, members)]
        return self._curriculum.pool(codes).by_skill()

    def _states(self, standing: Standing) -> list[replies.SkillState]:
        columns = {"id": self._curriculum.ids, "name": self._curriculum.names, **standing.columns()}
        rows = zip(*columns.values(), strict=True)
        return [cast(replies.SkillState, dict(zip(columns, row, strict=True))) for row in rows]

    def _suggestion(self, choice: Choice, standing: Standing, named: dict[int, Id]) -> replies.Suggestion:
        curriculum = self._curriculum
        [row] = curriculum.rows(np.array([choice.code])).tolist()
        return replies.Suggestion(
            content_id=named[choice.code] if named else as_id(curriculum.texts[row]),
            title=curriculum.contents[row].title if row >= 0 else None,
            answered_correctly=choice.chance,
            skill=None if choice.skill == curriculum.no_skill else curriculum.ids[choice.skill],
            reason=REASONS[choice.reason],
            explanation=self._explanation(choice.skill, standing) + self._groundwork(choice, standing),
        )

    def _explanation(self, skill: int, standing: Standing) -> str:
        curriculum, (attempts, correct) = (
            self._curriculum,
            standing.skills[["attempts", "correct"]][skill].tolist(),
        )
        if skill == curriculum.no_skill:
            where = "on questions that have no skill"
        elif curriculum.kind == "question":
            where = "on this question"
        else:
            where = f"in {self._name(skill)}"
        if not attempts:
            return f"No answers yet {where}"
        remark = {MASTERED: ", which is mastered", DUE: ", but it has faded"}.get(standing.status[skill], "")
        return f"{correct} of {attempts} right {where}{remark}"

    def _groundwork(self, choice: Choice, standing: Standing) -> str:
        if choice.reason != STUCK:
            return ""
        curriculum = self._curriculum
        stuck = next(
            one for one in np.flatnonzero(standing.stuck[:-1]) if choice.skill in curriculum.requires[one]
        )
        return f". The learner is stuck in {self._name(int(stuck))}, which needs it"

    def _name(self, skill: int) -> str:
        return self._curriculum.names[skill] or f"skill {self._curriculum.skills[skill]}"


def _check_one_of(request: object, first: str, *others: str) -> None:
    if sum(getattr(request, name) is not None for name in (first, *others)) != 1:
        raise EdFormerError(f"give either this or {' or '.join(others)}", first)
