"""The routes' work on learners, from parsed body to reply. It has no HTTP, since `Predictor` uses it too."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from edformer.errors import TooLarge
from edformer.model.attributes import END_TIME
from edformer.model.events import NO_TIME, UNKNOWN
from edformer.model.ids import NO_ID, Id, as_id, code_of, id_of
from edformer.service.engine.batcher import Early
from edformer.service.engine.changes import Change, Job
from edformer.service.engine.engine import Engine
from edformer.service.engine.slices import Sliced, finish
from edformer.service.operations.changes import (
    check_count,
    check_id,
    events_change,
    feedback_change,
    gather_attributes,
    moment_of,
    predict_change,
)
from edformer.service.operations.clock import Clock
from edformer.service.operations.naming import Naming
from edformer.service.schemas import replies
from edformer.service.schemas.requests import EventsRequest, FeedbackRequest, PredictRequest, RankRequest
from edformer.service.schemas.spelling import check_spelling
from edformer.state.entries import Entry, Text
from edformer.state.rules import Effect

ChangeRequest = PredictRequest | FeedbackRequest | EventsRequest
ChangeReply = replies.PredictReply | replies.FeedbackReply | replies.EventsReply


class Operations:
    def __init__(self, engine: Engine) -> None:
        self.engine, self._model, self._settings = engine, engine.model, engine.settings
        self._clock, self._naming = Clock(engine), Naming(engine)
        self._pass_mark = engine.model.folder.features.pass_mark
        read = engine.model.folder.spec.attributes
        self._attributes = {END_TIME, *(one.name for one in read if one.name)} if read else set()

    def change(
        self, requests: Sequence[ChangeRequest], early: Early[ChangeReply] = lambda *_: None
    ) -> list[ChangeReply | Exception]:
        """Carries out several requests together. If some must try again, `early` gets the others' replies."""
        jobs = [self._job(request) for request in requests]
        given: dict[int, ChangeReply | Exception] = {}

        def before_retry() -> None:
            for at, job in enumerate(jobs):
                if job.finished and at not in given:
                    given[at] = self._reply(job, requests[at])
                    early(at, given[at])

        self.engine.recorder.record(jobs, before_retry)
        return [given.get(at) or self._reply(job, requests[at]) for at, job in enumerate(jobs)]

    def rank(self, request: RankRequest) -> replies.RankReply:
        return finish(self.sliced_rank(request))

    def most_candidates(self, request: RankRequest) -> int:
        """A cheap upper bound on the number of questions that the request ranks."""
        skills = self._model.skills
        named = (request.part, skills.parts), (request.tag, skills.tags)
        sizes = [len(topics.get(str(topic), ())) for topic, topics in named if topic is not None]
        return min([len(skills.ids if request.candidates is None else request.candidates), *sizes])

    def sliced_rank(self, request: RankRequest) -> Sliced[replies.RankReply]:
        self._clock.check_asked(request.timestamp, "timestamp")
        candidates = self._candidates(request)
        codes = list(candidates)
        chances = yield from self.engine.queries.chances(
            self._naming.learner(request.user_id), codes, moment_of(request)
        )
        distance = -chances if request.target is None else abs(chances - request.target)
        order, knows = np.argsort(distance, kind="stable")[: request.limit], self._model.featuriser.knows
        ranking: list[replies.Ranked] = [
            {
                "content_id": candidates[codes[at]],
                "answered_correctly": chance,
                "known_content": knows(codes[at]),
            }
            for at, chance in zip(order.tolist(), chances[order].tolist(), strict=True)
        ]
        self._add_scores(ranking, (codes[at] for at in order.tolist()))
        return replies.RankReply(**self._model.versions, ranking=ranking)

    def user(self, user_id: Id) -> replies.UserReply:
        learner_id = self._naming.learner(user_id)
        summary = self.engine.queries.summary(learner_id)
        return replies.UserReply(
            user_id=as_id(learner_id),
            events=summary.events,
            questions_answered=summary.answered,
            correct=summary.correct,
            pending=summary.events - summary.answered - summary.lectures,
            lectures_watched=summary.lectures,
        )

    def history(self, user_id: Id, offset: int, limit: int) -> replies.HistoryReply:
        total, page, computed = self.engine.queries.page(self._naming.learner(user_id), offset, limit)
        events = [
            _past_event(index, entry, text, computed.get(index)) for index, (entry, text) in page.items()
        ]
        return replies.HistoryReply(total=total, events=events)

    def erase(self, user_id: Id) -> None:
        check_id(user_id, "user_id", self._settings)
        self.engine.erase(str(user_id))

    def remove_event(self, user_id: Id, row_id: Id) -> None:
        learner_id = self._naming.learner(user_id)
        self.engine.remove_event(learner_id, code_of(self._naming.row(learner_id, row_id)))

    def _job(self, request: ChangeRequest) -> Job:
        try:
            return Job(self._checked(request))
        except Exception as error:  # one request's error must not fail the others of the batch
            return Job(Change(), error=error, finished=True)

    def _checked(self, request: ChangeRequest) -> Change:
        rows = getattr(request, request.listed_as) or ()
        check_count(len(rows), self._settings.max_rows, request.listed_as)
        check_spelling(rows, request.listed_as)
        if self._attributes:
            gather_attributes(rows, self._attributes, request.listed_as)
        if isinstance(request, FeedbackRequest):
            return feedback_change(self._naming.tidied(request, rows), self._settings, self._pass_mark)
        if not request.verbatim:
            self._clock.check_recorded(rows, request.listed_as)
            request = self._naming.tidied(request, rows)
        if isinstance(request, PredictRequest):
            return predict_change(request, self._settings)
        return events_change(request, self._settings, self._pass_mark)

    def _reply(self, job: Job, request: ChangeRequest) -> ChangeReply | Exception:
        if job.error:
            return job.error
        if isinstance(request, PredictRequest):
            return self._predictions(job, request)
        if isinstance(request, EventsRequest):
            return self._recorded(job)
        return _effects(job, request)

    def _recorded(self, job: Job) -> replies.EventsReply:
        rows, knows = job.change.rows, self._model.featuriser.knows
        self.engine.metrics.count_predictions(
            [knows(rows[position][1].event.content) for position in job.scores]
        )
        return replies.EventsReply(recorded=job.added, duplicates=len(rows) - job.added)

    def _predictions(self, job: Job, request: PredictRequest) -> replies.PredictReply:
        folder, knows, names = self._model.folder, self._model.featuriser.knows, job.change.names
        predictions: list[replies.Prediction] = [
            {
                "row_id": names[event.row] if sent.row_id is None else sent.row_id,
                "user_id": sent.user_id,
                "answered_correctly": scores[0],
                "answer_probabilities": scores[1:] if folder.features.chosen_options else None,
                "known_content": knows(event.content),
            }
            for position, (sent, (_, (_, event, _, _))) in enumerate(
                zip(request.rows, job.change.rows, strict=True)
            )
            if (scores := job.scores.get(position))
        ]
        self._add_scores(predictions, (job.change.rows[at][1].event.content for at in sorted(job.scores)))
        self.engine.metrics.count_predictions([one["known_content"] for one in predictions])
        return replies.PredictReply(**self._model.versions, predictions=predictions)

    def _add_scores(
        self, predictions: Sequence[replies.Prediction | replies.Ranked], questions: Iterable[int]
    ) -> None:
        if scoring := self._model.folder.vocabulary.scoring:
            chances = np.array([one["answered_correctly"] for one in predictions])
            for one, score in zip(
                predictions, scoring.expected(list(questions), chances).tolist(), strict=True
            ):
                one["expected_score"] = score

    def _candidates(self, request: RankRequest) -> dict[int, Id]:
        skills, limit = self._model.skills, self._settings.max_candidates
        candidates = skills.in_use
        if request.candidates is not None:
            candidates = self._naming.by_code(request.candidates, "candidates")
        for name, topic in ("part", request.part), ("tag", request.tag):
            if topic is not None:
                members = set(skills.members(name, self._naming.listed(topic, name)))
                candidates = {code: id_ for code, id_ in candidates.items() if code in members}
        if len(candidates) > limit:
            raise TooLarge(
                f"{len(candidates)} questions match, and the limit is {limit}: name some", "candidates"
            )
        return candidates


def _effects(job: Job, request: FeedbackRequest) -> replies.FeedbackReply:
    effects, unknown = [effect for _, effect in job.effects.values()], []
    for position, (learner_id, effect) in sorted(job.effects.items()):
        if effect is Effect.NO_SUCH_EVENT:
            sent = request.answers[position] if request.answers else None
            user_id, row_id = (sent.user_id, sent.row_id) if sent else (as_id(learner_id), None)
            unknown.append(replies.UnknownAnswer(user_id=user_id, row_id=row_id))
    return replies.FeedbackReply(
        applied=effects.count(Effect.APPLIED), duplicates=effects.count(Effect.DUPLICATE), unknown=unknown
    )


def _past_event(index: int, event: Entry, text: Text, computed: float | None) -> replies.PastEvent:
    names = {code: own for code, own in zip(event[:3], text[:3], strict=True) if own}
    sent, served = not (event.derives or math.isnan(event.prior_elapsed)), not math.isnan(event.served)
    return replies.PastEvent(
        index=index,
        row_id=id_of(event.row, names),
        content_id=id_of(event.content, names),
        content_type_id=event.kind,
        task_container_id=None if event.container == NO_ID else id_of(event.container, names),
        timestamp=None if event.time == NO_TIME else event.time,
        # The value is stored in 32 bits. Going through its shortest text makes 0.1 come back as 0.1.
        prior_question_elapsed_time=float(str(np.float32(event.prior_elapsed))) if sent else None,
        prior_question_had_explanation=None
        if event.prior_explanation == UNKNOWN
        else bool(event.prior_explanation),
        answered_correctly=None if event.outcome == UNKNOWN else event.outcome,
        user_answer=None if event.option == UNKNOWN else event.option,
        elapsed_time=None if math.isnan(event.elapsed) else event.elapsed,
        score=None if math.isnan(event.score) else event.score,
        attributes=text.attributes or {},
        prediction=event.served if served else computed,
        served=served,
        model_version=event.version.rstrip(b"\0").decode(errors="ignore") or None,
        received=None if event.received == NO_TIME else event.received,
    )
