"""A request that changes learners, in the engine's own types, and its progress through the attempts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from edformer.errors import Conflict, EdFormerError, Unavailable
from edformer.model.events import QUESTION, UNKNOWN
from edformer.state import groups
from edformer.state.groups import Group
from edformer.state.rules import Answer, Arrival, Effect
from edformer.state.stores.store import Write


class Positional(NamedTuple):
    """A group's outcomes by position, and the names of the request's fields that held them."""

    stream: str
    number: int
    outcomes: list[int | None]
    options: list[int | None]
    outcomes_field: str
    options_field: str

    def answers(self, places: groups.Places | None) -> dict[str, list[Answer]]:
        """Each learner's answers."""
        if places is None:
            raise Conflict(
                f"stream {self.stream!r} has no group {self.number}, or it has expired", "group_num"
            )
        for entries, name in (self.outcomes, self.outcomes_field), (self.options, self.options_field):
            if entries and len(entries) != len(places):
                raise EdFormerError(
                    f"has {len(entries)} entries, but group {self.number} has {len(places)} rows", name
                )
        answers = defaultdict(list)
        for position, (place, outcome) in enumerate(zip(places, self.outcomes, strict=False)):
            if place is None or outcome is None or outcome == UNKNOWN:
                continue
            learner, row, _, kind = place
            if kind != QUESTION:
                raise EdFormerError("must be -1: this row is a lecture", f"{self.outcomes_field}[{position}]")
            option = self.options[position] if self.options else None
            answers[learner].append(Answer(position, row, outcome, UNKNOWN if option is None else option))
        return answers


@dataclass(slots=True)
class Change:
    rows: list[tuple[str, Arrival]] = field(default_factory=list)  # each with its learner's id
    names: dict[int, str] = field(default_factory=dict)  # the original text of the rows' hashed ids
    group_key: str | None = None  # of the group under which the rows are remembered
    answers: dict[str, list[Answer]] = field(default_factory=dict)  # by learner
    positional: Positional | None = None  # outcomes by position, given in place of `answers`
    prior_key: str | None = None  # of the group that those outcomes are for
    answered: bool = False  # whether the rows come with their answers
    trial: bool = False  # whether the answers stay out of the live scores
    verbatim: bool = False  # whether a container may be of any size

    @property
    def rows_field(self) -> str:
        return "events" if self.answered else "rows"

    def group_keys(self) -> list[str]:
        return [key for key in (self.group_key, self.prior_key) if key]

    def has_one_record(self) -> bool:
        return not self.group_keys() and len({*self.answers, *(learner for learner, _ in self.rows)}) <= 1


@dataclass(slots=True, eq=False)
class Job:
    """A change in progress. An attempt may finish the parts of only some of its learners."""

    change: Change
    scores: dict[int, list[float]] = field(default_factory=dict)  # by the row's position
    # By the answer's position: its learner's id, and its effect.
    effects: dict[int, tuple[str, Effect]] = field(default_factory=dict)
    added: int = 0  # how many of the rows were new
    error: Exception | None = None
    committed: set[str] = field(default_factory=set)  # the learners whose part is done
    attempts: int = 0
    wrote: bool = False
    finished: bool = False

    def fail(self, error: EdFormerError) -> None:
        if self.wrote and type(error) is not Unavailable:  # any other error promises that nothing changed
            error = Unavailable(f"only part of the request was recorded, then: {error}")
        self.error, self.finished = error, True


class Part(NamedTuple):
    """What a job asks of one learner."""

    plan: "Plan"
    learner_id: str
    answers: list[Answer]
    arrivals: list[Arrival]

    def field(self) -> str:
        """The field in which the request first names this learner, for error messages."""
        change = self.plan.job.change
        if self.arrivals:
            return f"{change.rows_field}[{self.arrivals[0].position}].user_id"
        position, positional = self.answers[0].position, change.positional
        return f"{positional.outcomes_field}[{position}]" if positional else f"answers[{position}].user_id"


class Plan:
    """What is left of a job, for one attempt."""

    def __init__(self, job: Job, stored: Mapping[str, Group], group_lifetime: float) -> None:
        self.job, change = job, job.change
        self.error: EdFormerError | None = None
        """Why the job is refused, if what this attempt has read or trusted is true."""
        self.lost = False
        """Whether one of its records has changed meanwhile."""
        self.places: groups.Places | None = None
        """Those of the job's own group."""
        self.parts: list[Part] = []
        self.group_writes = [Write.check(key, stored[key].version) for key in change.group_keys()]
        """They go before the learners' writes, so that only one job can take a group's number."""
        try:
            answers = change.answers
            if change.positional and change.prior_key:
                answers = change.positional.answers(stored[change.prior_key].places())
            if change.group_key:
                self.group_writes[0] = self._claim(stored[change.group_key], group_lifetime)
        except EdFormerError as error:
            self.error = error
            return
        arrivals = defaultdict(list)
        for learner_id, arrival in change.rows:
            arrivals[learner_id].append(arrival)
        self.parts = [
            Part(self, learner_id, answers.get(learner_id, []), arrivals.get(learner_id, []))
            for learner_id in {**arrivals, **answers}
            if learner_id not in job.committed
        ]

    def _claim(self, group: Group, lifetime: float) -> Write:
        job, known = self.job, group.places()
        places = [(id_, one.event.row, one.event.content, one.event.kind) for id_, one in job.change.rows]
        self.places = places
        if known is None:
            return group.write(places, lifetime)
        groups.check_repeat(known, places)
        # A learner who was erased after this job recorded them stays erased, so the group must not regain
        # their id.
        self.places = [
            old if new[0] in job.committed else new for old, new in zip(known, places, strict=True)
        ]
        return group.write(self.places, None)


def apart(plans: list[Plan]) -> list[Plan]:
    """The plans that share no learner or group with an earlier one. The others wait for the next attempt."""
    if len(plans) == 1:
        return plans
    chosen, learners, keys = [], set[str](), set[str]()
    for plan in plans:
        own, own_keys = {part.learner_id for part in plan.parts}, plan.job.change.group_keys()
        if learners.isdisjoint(own) and keys.isdisjoint(own_keys):
            chosen.append(plan)
        learners |= own
        keys.update(own_keys)
    return chosen
