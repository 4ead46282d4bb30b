"""Simulated learners, for the demo, tests and benchmarks. A seed fixes everything."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edformer.errors import EdFormerError
from edformer.model.attributes import Roles
from edformer.model.blocks import (
    BLOCK_EVENTS,
    block_ranges,
    container_of_events,
    digest_of,
    learner_of_events,
    learner_range,
    prior_elapsed,
)
from edformer.model.catalogue import Catalogue, Content
from edformer.model.dataset import blocks
from edformer.model.events import LECTURE, Events, Log, blank_events
from edformer.training.datasets.simulated_topics import described

OPTIONS = 4
PARTS = 5
TAGS = 20  # each has one lecture, whose id is the tag's number
LECTURE_SHARE = 0.04
LURED = 0.4  # the share of guesses that go to the most tempting wrong option
HOUR = 3_600_000
MEMORY = 72 * HOUR  # what practice adds fades over about this long

Array = NDArray[Any]


@dataclass(frozen=True)
class QuestionBank:
    """Arrays by question. A bundle is a run of questions on one tag that are shown together."""

    bundle_starts: Array  # [bundles + 1]
    tag: Array
    second_tag: Array  # equal to `tag` for a question with only one
    difficulty: Array
    answer: Array  # the option that is truly right
    key: Array  # the option that is marked right
    lure: Array  # the wrong option that tempts most

    @classmethod
    def draw(cls, count: int, wrong_keys: float, random: np.random.Generator) -> "QuestionBank":
        ends = np.cumsum(random.choice([1, 2, 3, 4], count, p=[0.75, 0.1, 0.1, 0.05]))
        starts = np.concatenate([[0], ends[ends < count], [count]])
        bundles = len(starts) - 1
        tag = (np.arange(bundles) * TAGS // bundles).repeat(np.diff(starts))
        second_tag = np.where(random.random(count) < 0.4, random.integers(TAGS, size=count), tag)
        answer = random.integers(OPTIONS, size=count)
        lure, mistake = (answer + random.integers(1, OPTIONS, (2, count))) % OPTIONS
        difficulty = random.normal(0, 1.1, count)
        key = np.where(random.permutation(count) < round(wrong_keys * count), mistake, answer)
        return cls(starts, tag, second_tag, difficulty, answer, key, lure)


class Simulation:
    """A `Dataset` that makes each block when it is asked for. Learners are numbered from 1."""

    times_mark_answers = False
    pass_mark = None
    has_row_ids = True

    def __init__(self, lengths: Array, bank: QuestionBank, seed: int) -> None:
        self._offsets = np.concatenate([[0], np.cumsum(lengths)])
        self._ranges = block_ranges(lengths, BLOCK_EVENTS)
        self.bank = bank
        self.roles: Roles = {}
        self._seed = seed
        self.event_count = int(lengths.sum())
        self.block_count = len(self._ranges)
        self.wrong_keys = frozenset(map(str, np.flatnonzero(bank.key != bank.answer)))
        numbered = Catalogue(
            {
                str(question): Content(_part(tag), tuple(map(str, dict.fromkeys([tag, second]))), int(key))
                for question, (tag, second, key) in enumerate(
                    zip(bank.tag, bank.second_tag, bank.key, strict=True)
                )
            },
            {str(tag): Content(_part(tag), (str(tag),)) for tag in range(TAGS)},
        )
        self.catalogue = described(numbered)

    @cached_property
    def digest(self) -> str:
        return digest_of(blocks(self))

    def block(self, index: int) -> Log:
        start, stop = self._ranges[index]
        random = np.random.default_rng([self._seed, 1 + index])
        offsets = self._offsets[start : stop + 1] - self._offsets[start]
        events, tag = _study(self.bank, offsets, random)
        events["row"] = np.arange(self._offsets[start], self._offsets[stop])
        _pace(events, offsets, random)
        _answer(events, tag, self.bank, offsets, random)
        return Log([str(learner + 1) for learner in range(start, stop)], offsets, events, {})

    def learners_between(self, start: int, stop: int) -> Iterator[Log]:
        for index, (first, last) in enumerate(self._ranges):
            if first < stop and start < last:
                yield learner_range(self.block(index), max(start, first) - first, min(stop, last) - first)


def simulate(
    learners: int, rows: int, seed: int, questions: int = 300, wrong_keys: float = 0.0
) -> Simulation:
    """`rows` events in all. `wrong_keys` is the share of questions whose key marks a wrong option."""
    if not 1 <= learners <= rows:
        raise EdFormerError(f"{rows} rows cannot hold {learners} learners: each needs at least one")
    random = np.random.default_rng([seed, 0])
    bank = QuestionBank.draw(questions, wrong_keys, random)
    diligence = random.lognormal(0, 1, learners)
    return Simulation(1 + random.multinomial(rows - learners, diligence / diligence.sum()), bank, seed)


def _part(tag: int) -> str:
    return str(1 + tag * PARTS // TAGS)


def _run_starts(opens: Array) -> Array:
    """For each place, the latest place at or before it where `opens` holds."""
    return np.maximum.accumulate(np.where(opens, np.arange(len(opens)), 0))


def _study(bank: QuestionBank, offsets: Array, random: np.random.Generator) -> tuple[Events, Array]:
    """Draws each event's question or lecture, with its tag. Learners stay on a tag for a few containers."""
    count, bundles = int(offsets[-1]), len(bank.bundle_starts) - 1
    topic = random.integers(bundles, size=count)[_run_starts(random.random(count) < 0.3)]
    bundle = (topic + random.integers(max(2, bundles // TAGS), size=count)) % bundles
    watched = random.random(count) < LECTURE_SHARE
    sizes = np.where(watched, 1, np.diff(bank.bundle_starts)[bundle])
    container = np.arange(count).repeat(sizes)[:count]
    question = (
        bank.bundle_starts[bundle[container]] + np.arange(count) - (np.cumsum(sizes) - sizes)[container]
    )
    tag = bank.tag[question]

    events = blank_events(count)
    events["kind"] = watched[container]
    events["content"] = np.where(watched[container], tag, question)
    # A container is numbered when it is opened and logged when it is finished, so neighbours can swap.
    number = container - container[offsets[:-1]].repeat(np.diff(offsets))
    swapped = random.random(count) < 0.1
    events["container"] = number ^ swapped[container - number % 2]
    return events, tag


def _pace(events: Events, offsets: Array, random: np.random.Generator) -> None:
    """Sets the times: sittings of a dozen containers, hours or days apart, from 0 for each learner."""
    container = container_of_events(events, offsets)
    count = container[-1] + 1
    spent = np.minimum(300, 1 + random.lognormal(2.9, 0.5, count).round()) * 1000
    rest = np.where(random.random(count) < 0.08, random.lognormal(3, 1.2, count) * HOUR, 0)
    gap = spent * np.bincount(container) + random.exponential(8000, count) + rest
    clock = np.cumsum(gap.astype(np.int64))[container]
    events["time"] = clock - clock[offsets[:-1]].repeat(np.diff(offsets))
    events["prior_elapsed"] = prior_elapsed(events, offsets, spent[container])
    follows = ~np.isnan(events["prior_elapsed"])
    events["prior_explanation"][follows] = (random.random(count) < 0.7)[container][follows]


def _practice(events: Events, tag: Array, learner: Array) -> Array:
    """What earlier events on the same tag add to ability: it grows with their number and fades with time."""
    topic = learner * TAGS + tag
    order = np.argsort(topic, kind="stable")
    worth = np.where(events["kind"][order] == LECTURE, 3, 1)
    before = np.cumsum(worth) - worth
    before -= before[_run_starts(np.diff(topic[order], prepend=-1) != 0)]
    idle = np.maximum(0, np.diff(events["time"][order], prepend=0))
    gain = np.empty(len(events))
    gain[order] = practice_gain(before, idle)
    return gain


def practice_gain(before: Array, idle: Array) -> Array:
    return np.log1p(before) * (0.15 + 0.3 * np.exp(-idle / MEMORY))


def draw_abilities(learners: int, random: np.random.Generator) -> Array:
    """Abilities in logits, with a row for each learner and a column for each tag."""
    return random.normal(0, 1, (learners, 1)) + random.normal(0, 0.8, (learners, TAGS))


def knowing(bank: QuestionBank, ability: Array, learner: Array, question: Array, practice: Array) -> Array:
    """The chance of knowing each answer. Whoever does not know it guesses."""
    skill = 0.75 * ability[learner, bank.tag[question]] + 0.25 * ability[learner, bank.second_tag[question]]
    logit = 1.3 * (skill + practice - bank.difficulty[question]) - 0.3
    return 1 / (1 + np.exp(-logit))  # type: ignore[no-any-return]


def _answer(
    events: Events, tag: Array, bank: QuestionBank, offsets: Array, random: np.random.Generator
) -> None:
    learner = learner_of_events(offsets)
    ability = draw_abilities(len(offsets) - 1, random)
    asked = events["kind"] != LECTURE
    practice = _practice(events, tag, learner)[asked]
    learner, question = learner[asked], events["content"][asked]
    knows, lured = random.random((2, len(question)))
    guess = np.where(lured < LURED, bank.lure[question], random.integers(OPTIONS, size=len(question)))
    option = np.where(
        knows < knowing(bank, ability, learner, question, practice), bank.answer[question], guess
    )
    events["option"][asked] = option
    events["outcome"][asked] = option == bank.key[question]
