"""A model and a store, and all that can be done with them. Calls block, and may come from several threads."""

from collections.abc import Sequence
from pathlib import Path

from edformer.api.replies import (
    FeedbackReply,
    ModelReply,
    Prediction,
    PredictReply,
    RankReply,
    UnknownAnswer,
)
from edformer.api.schemas import FeedbackRequest, PredictRequest, RankRequest
from edformer.engine.changes import Change, check_id, feedback_change, predict_change
from edformer.engine.metrics import Metrics
from edformer.engine.recorder import Job, Recorder
from edformer.engine.settings import Settings
from edformer.engine.tutor import Tutor
from edformer.errors import EdFormerError
from edformer.events import blank_events
from edformer.features.fingerprints import fingerprints
from edformer.ids import Id, as_id, code_of
from edformer.inference.runner import Runner
from edformer.learners import history, removal
from edformer.learners.learner import PREFIX, Effect
from edformer.model.folder import read_folder
from edformer.stores.store import Read, Store
from edformer.tutoring.skills import SkillIndex

ChangeRequest = PredictRequest | FeedbackRequest
ChangeReply = PredictReply | FeedbackReply


class Model:
    """A model folder, loaded."""

    def __init__(self, path: Path, cache_bytes: int) -> None:
        self.folder = read_folder(path)
        self.featuriser = self.folder.featuriser()
        self.skills = SkillIndex(self.folder.vocabulary.questions, self.folder.catalogue.questions)
        self.runner = Runner(self.folder, self.featuriser.width, cache_bytes)

    def warm(self) -> None:
        fingerprints(self.featuriser.history_tokens(blank_events(1)))  # Numba compiles both
        self.runner.warm()


class Engine:
    def __init__(self, model: Model, store: Store, settings: Settings) -> None:
        self.settings, self.store, self._model = settings, store, model
        self.metrics = Metrics()
        self.tutor = Tutor(store, model.featuriser, model.runner, model.skills, settings)
        self._recorder = Recorder(store, model.featuriser, model.runner, self.metrics)

    def change(self, requests: Sequence[ChangeRequest]) -> list[ChangeReply | EdFormerError]:
        """Carry out several requests together. One that is refused does not affect the others."""
        jobs = [self._job(request) for request in requests]
        self.metrics.batch_rows.observe(sum(len(job.change.arrivals) for job in jobs))
        self._recorder.run([job for job in jobs if not job.error])
        scored = [job.change.arrivals[at].event.content for job in jobs if not job.error for at in job.scores]
        self.metrics.predictions.inc(len(scored))
        self.metrics.unknown_content.inc(len(scored) - sum(map(self._model.featuriser.knows, scored)))
        return [
            job.error
            or (self._predictions(job) if isinstance(request, PredictRequest) else _effects(job, request))
            for request, job in zip(requests, jobs, strict=True)
        ]

    def rank(self, request: RankRequest) -> RankReply:
        return RankReply(model_version=self._model.folder.version, ranking=self.tutor.rank(request))

    def erase(self, user_id: Id) -> None:
        check_id(user_id, "user_id", self.settings)
        removal.erase_learner(self.store, str(user_id))
        self._forget_erased([owner for owner in self._model.runner.owners() if owner[0] == str(user_id)])

    def remove_event(self, user_id: Id, row_id: Id) -> None:
        check_id(user_id, "user_id", self.settings)
        lifetime = self.settings.group_lifetime
        removal.remove_event(self.store, self._model.featuriser, str(user_id), code_of(row_id), lifetime)

    def describe(self) -> ModelReply:
        folder = self._model.folder
        return ModelReply(
            version=folder.version,
            preset=folder.preset_name,
            current_gap=folder.features.current_gap,
            questions=len(self._model.skills.ids),
            scores=folder.scores,
            live=self.metrics.live_scores(),
        )

    def sweep(self) -> None:
        """Drop the cached windows of learners whom any worker has erased."""
        self._forget_erased(self._model.runner.owners())

    def _forget_erased(self, owners: Sequence[tuple[str, bytes]]) -> None:
        heads = self.store.read([Read(PREFIX + learner, [history.HEAD]) for learner, _ in owners])
        for owner, head in zip(owners, heads, strict=True):
            if history.birth_of(head.values[0] or b"") != owner[1]:
                self._model.runner.forget(owner)

    def _job(self, request: ChangeRequest) -> Job:
        try:
            if isinstance(request, PredictRequest):
                return Job(predict_change(request, self.settings))
            return Job(feedback_change(request, self.settings))
        except EdFormerError as error:
            return Job(Change(), error=error)

    def _predictions(self, job: Job) -> PredictReply:
        folder, knows = self._model.folder, self._model.featuriser.knows
        predictions: list[Prediction] = [
            {
                "row_id": row_id,
                "user_id": user_id,
                "answered_correctly": scores[0],
                "answer_probabilities": scores[1:] if folder.features.chosen_options else None,
                "known_content": knows(event.content),
            }
            for position, (user_id, row_id, event) in enumerate(job.change.arrivals)
            if (scores := job.scores.get(position))
        ]
        return PredictReply(model_version=folder.version, predictions=predictions)


def _effects(job: Job, request: FeedbackRequest) -> FeedbackReply:
    effects, unknown = list(job.effects.values()), {}
    for learner, answers in job.change.answers.items():
        for position, _ in answers:
            if job.effects.get(position) is Effect.NO_SUCH_EVENT:
                sent = request.answers[position] if request.answers else None
                unknown[position] = UnknownAnswer(
                    user_id=sent.user_id if sent else as_id(learner),
                    row_id=sent.row_id if sent else None,
                )
    return FeedbackReply(
        applied=effects.count(Effect.APPLIED),
        duplicates=effects.count(Effect.DUPLICATE),
        unknown=[unknown[position] for position in sorted(unknown)],
    )
