"""`/predict`, `/feedback` and `/events`. `Recorder._record` goes from the learners to the store."""

from collections.abc import Callable, Sequence

from edformer.errors import Unavailable
from edformer.model.times import now_ms
from edformer.service.engine.changes import Job, Part, Plan, apart
from edformer.service.engine.metrics import Metrics
from edformer.service.engine.model import Model
from edformer.service.engine.observed import Observed, Outcome
from edformer.service.engine.updates import Update, decide, score
from edformer.service.settings import Settings
from edformer.state import groups
from edformer.state.groups import Group, RecentGroups
from edformer.state.residents import ATTEMPTS, KEEPS_CHANGING, Residents
from edformer.state.stores.store import Store, Write

LEARNERS_AT_ONCE = 1024  # a limit that bounds the memory of one large request
WARY_BATCHES = 64  # after another worker has changed a resident, so many batches check theirs first


class Recorder:
    """A first attempt trusts what the worker has in memory, so its write is its only round trip.

    That write succeeds only if every record is still what was trusted. A later attempt reads first, and
    writes each learner on their own, so that a large request gets done beside busy ones.
    """

    def __init__(
        self,
        store: Store,
        residents: Residents,
        model: Model,
        recent_groups: RecentGroups,
        settings: Settings,
        metrics: Metrics,
        observed: Observed,
    ) -> None:
        self._store, self._residents, self._runner, self.recent_groups = (
            store,
            residents,
            model.runner,
            recent_groups,
        )
        self._version, self._group_lifetime = model.folder.version, settings.group_lifetime
        self._metrics, self._observed = metrics, observed
        self._wary, self._stale = 0, residents.pool.stale

    def record(self, jobs: Sequence[Job], before_retry: Callable[[], None]) -> None:
        """Leaves each job's result or error in the job. A refused job does not affect the others."""
        self._metrics.batch_rows.observe(sum(len(job.change.rows) for job in jobs))
        left = [job for job in jobs if not job.finished]
        try:
            while left:
                self._attempt(left)
                if left := [job for job in left if not job.finished]:
                    before_retry()
        except Unavailable as error:
            for job in left:
                if not job.finished:
                    job.fail(error)
        except Exception as error:
            # This is a fault in our code. Each job is run again alone, so that only those it concerns fail.
            for job in left:
                if len(jobs) == 1:
                    job.error, job.finished = error, True
                else:
                    self.record([job], before_retry)

    def _record(self, plans: Sequence[Plan], parts: Sequence[Part], trusting: bool, together: bool) -> None:
        stages, now = self._metrics.stopwatch(), now_ms()
        with self._residents.hold([part.learner_id for part in parts], trusting) as learners:
            updates = decide(parts, learners, now)
            for update in updates:
                update.apply()
            stages.end("load")
            self._metrics.count_effort(score(updates, self._runner, self._version.encode()))
            stages.end("score")
            outcomes = self._commit(plans, updates, now, together)
            stages.end("save")
        self._metrics.count_outcomes(self._version, outcomes)
        self._observed.add(self._version, outcomes)

    def _attempt(self, jobs: Sequence[Job]) -> None:
        """Does what it can of the jobs. Those that lose a race stay unfinished."""
        first, simple = (
            not any(job.attempts for job in jobs),
            all(job.change.has_one_record() for job in jobs),
        )
        trusting = first and (simple or self._store.is_atomic) and not self._is_wary()
        stored = self._groups(jobs, trusting)
        plans = apart([Plan(job, stored, self._group_lifetime) for job in jobs])
        parts = [part for plan in plans for part in plan.parts]
        portions = [parts[at : at + LEARNERS_AT_ONCE] for at in range(0, len(parts), LEARNERS_AT_ONCE)] or [
            []
        ]
        for plan in plans:
            plan.job.attempts += 1
        for some in portions[1:]:  # a request is checked whole before anything is written
            with self._residents.hold([part.learner_id for part in some]) as learners:
                decide(some, learners, now_ms())
        self._record(plans, portions[0], trusting, first and not simple and self._store.is_atomic)
        for some in portions[1:]:
            self._record([], [part for part in some if not part.plan.lost], False, False)
        for plan in plans:
            self._conclude(plan, trusting)

    def _is_wary(self) -> bool:
        """Where workers share learners, a read first is cheaper than scoring twice."""
        if self._stale != self._residents.pool.stale:
            self._wary, self._stale = WARY_BATCHES, self._residents.pool.stale
        self._wary = max(0, self._wary - 1)
        return self._wary > 0

    def _groups(self, jobs: Sequence[Job], trusting: bool) -> dict[str, Group]:
        """When trusting, a job's own group is taken to be new, and the one before to be as it was written."""
        stored = {}
        for job in jobs if trusting else ():
            if (key := job.change.prior_key) and (group := self.recent_groups.take(key)):
                stored[key] = group
            if key := job.change.group_key:
                stored[key] = self.recent_groups.take(key) or Group(key)
        if keys := [key for job in jobs for key in job.change.group_keys() if key not in stored]:
            stored |= {group.key: group for group in groups.read(self._store, keys)}
        return stored

    def _commit(
        self, plans: Sequence[Plan], updates: Sequence[Update], now: int, together: bool
    ) -> list[Outcome]:
        """Writes the groups and the learners, and notes the results. Returns what the live scores count."""
        claims = [(plan, write) for plan in plans if not plan.error for write in plan.group_writes]
        if together or not claims:
            writes = [update.learner.write(now) for update in updates]
            results = self._store.write([write for _, write in claims] + writes, together)
            self._note_claims(claims, results)
        else:
            self._note_claims(claims, self._store.write([write for _, write in claims]))
            updates = [update for update in updates if not update.part.plan.lost]
            writes = [update.learner.write(now) for update in updates]
            results = self._store.write(writes)
        outcomes = []
        for update, write, done in zip(updates, writes, results[len(results) - len(writes) :], strict=True):
            if not done:
                update.part.plan.lost = True
                continue
            update.learner.written(write)
            _note_update(update, write)
            if update.decision.answered and not update.part.plan.job.change.trial:
                outcomes += update.outcomes()
        return outcomes

    def _note_claims(self, claims: Sequence[tuple[Plan, Write]], results: Sequence[bool]) -> None:
        for (plan, write), done in zip(claims, results, strict=False):
            plan.lost |= not done
            plan.job.wrote |= done and write.version != write.expected
            if done and write.key == plan.job.change.group_key and plan.places is not None:
                self.recent_groups.put(write.key, write.version, plan.places)

    def _conclude(self, plan: Plan, trusting: bool) -> None:
        """A refusal counts only if it rests on what was read, from a server that is still the primary."""
        job = plan.job
        if plan.error and not trusting:
            checks = [Write.check(write.key, write.expected) for write in plan.group_writes]
            if job.wrote or all(self._store.write(checks)):
                job.fail(plan.error)
        elif plan.lost:
            self._wary = WARY_BATCHES
        elif not plan.error:
            job.finished = True
        if job.attempts >= ATTEMPTS and not job.finished:
            job.fail(Unavailable(KEEPS_CHANGING))


def _note_update(update: Update, write: Write) -> None:
    plan, learner_id, answers, _ = update.part
    job = plan.job
    job.committed.add(learner_id)
    job.wrote |= write.version != write.expected
    job.added += len(update.learner.history) - update.known
    for position, _, index in update.questions:
        job.scores[position] = update.scores[index]
    for answer, effect in zip(answers, update.decision.effects, strict=True):
        job.effects[answer.position] = learner_id, effect
