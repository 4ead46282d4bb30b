"""What can be asked about a learner without recording anything: rankings, mastery and history."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from edformer.api.replies import HistoryReply, PastEvent, Ranked, UserReply
from edformer.api.schemas import Moment, RankRequest
from edformer.engine.changes import check_count, check_id, event_at
from edformer.engine.settings import Settings
from edformer.errors import EdFormerError, NotFound, TooLarge
from edformer.events import EVENT, LECTURE, NO_TIME, UNKNOWN
from edformer.features.featuriser import Featuriser, Stretch
from edformer.features.window import anchor
from edformer.ids import NO_ID, Id, code_of, id_of
from edformer.inference.runner import Runner
from edformer.learners.edits import Edit, prepare
from edformer.learners.history import History
from edformer.learners.learner import PREFIX, Learner, fields_for
from edformer.stores.store import Store
from edformer.tutoring.skills import SkillIndex

T = TypeVar("T")


class Tutor:
    def __init__(
        self, store: Store, featuriser: Featuriser, runner: Runner, skills: SkillIndex, settings: Settings
    ) -> None:
        self._store, self._featuriser, self._runner = store, featuriser, runner
        self._skills, self._settings = skills, settings

    def rank(self, request: RankRequest) -> list[Ranked]:
        candidates = self._candidates(request)
        codes = list(candidates)
        learner, stretch = self._read(
            request.user_id, lambda learner: (learner, _next(learner, codes, request))
        )
        scores = self._score(request.user_id, learner.history, stretch)
        order = np.argsort(-scores if request.target is None else abs(scores - request.target), kind="stable")
        return [
            Ranked(
                content_id=candidates[codes[at]],
                answered_correctly=float(scores[at]),
                known_content=self._featuriser.knows(codes[at]),
            )
            for at in order.tolist()[: request.limit]
        ]

    def user(self, user_id: Id) -> UserReply:
        sample = self._skills.sample
        stretch, history = self._read(
            user_id, lambda learner: (_next(learner, sample, Moment()), _whole(learner))
        )
        events = history.events()
        answered = events[events["outcome"] != UNKNOWN]
        lectures = int((events["kind"] == LECTURE).sum())
        scores = dict(zip(sample, self._score(user_id, history, stretch).tolist(), strict=True))
        return UserReply(
            user_id=user_id,
            events=len(events),
            questions_answered=len(answered),
            correct=int(answered["outcome"].sum()),
            pending=len(events) - len(answered) - lectures,
            lectures_watched=lectures,
            mastery=self._skills.mastery(scores, Counter(answered["content"].tolist())),
        )

    def history(self, user_id: Id, offset: int, limit: int) -> HistoryReply:
        """Oldest first. A negative offset counts from the end."""
        history = self._read(user_id, _whole)
        names, page = history.names(), []
        for index in range(len(history))[offset:][:limit]:
            event, prediction, _ = history.get(index)
            page.append(
                PastEvent(
                    index=index,
                    row_id=id_of(event.row, names),
                    content_id=id_of(event.content, names),
                    content_type_id=event.kind,
                    task_container_id=None if event.container == NO_ID else id_of(event.container, names),
                    timestamp=None if event.time == NO_TIME else event.time,
                    answered_correctly=None if event.outcome == UNKNOWN else event.outcome,
                    user_answer=None if event.option == UNKNOWN else event.option,
                    prediction=None if math.isnan(prediction) else prediction,
                )
            )
        return HistoryReply(total=len(history), events=page)

    def _read(self, user_id: Id, work: Callable[[Learner], T]) -> T:
        check_id(user_id, "user_id", self._settings)
        edit = Edit(
            f"{PREFIX}{user_id}", fields_for(), lambda record: work(Learner(record, self._featuriser))
        )
        prepare(self._store, [edit])
        return edit.value()

    def _score(self, user_id: Id, history: History, stretch: Stretch) -> np.ndarray:
        """The probability of each event that the stretch has beyond the history."""
        size = len(history)
        count = stretch.start + len(stretch.events) - size
        if not count:
            return np.empty(0)
        tokens = self._featuriser.tokens(stretch, anchor(size), alternatives=count)
        scores = self._runner.score_alternatives(
            (str(user_id), history.birth), tokens[:-count], tokens[-count:]
        )
        return scores[:, 0].astype(np.float64)

    def _candidates(self, request: RankRequest) -> dict[int, Id]:
        limit, candidates = self._settings.max_candidates, self._skills.ids
        if request.candidates is not None:
            check_count(len(request.candidates), limit, "candidates")
            for position, candidate in enumerate(request.candidates):
                check_id(candidate, f"candidates[{position}]", self._settings)
            candidates = {code_of(candidate): candidate for candidate in request.candidates}
        for name, topic, topics in (
            ("part", request.part, self._skills.parts),
            ("tag", request.tag, self._skills.tags),
        ):
            if topic is not None:
                check_id(topic, name, self._settings)
                if str(topic) not in topics:
                    raise EdFormerError(f"no question in the catalogue has the {name} {topic!r}", name)
                members = set(topics[str(topic)])
                candidates = {code: id_ for code, id_ in candidates.items() if code in members}
        if len(candidates) > limit:
            raise TooLarge(
                f"{len(candidates)} questions match, and the limit is {limit}: name some", "candidates"
            )
        return candidates


def _next(learner: Learner, questions: Sequence[int], moment: Moment) -> Stretch:
    candidates = np.array([event_at(moment, 0, 0)], EVENT).repeat(len(questions))
    candidates["content"] = questions
    return learner.stretch(len(learner.history), candidates)


def _whole(learner: Learner) -> History:
    if not len(learner.history):
        raise NotFound("there is no such learner", "user_id")
    return learner.unseal()
