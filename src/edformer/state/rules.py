"""How arrivals and answers change a learner. `decide` changes nothing, so a refusal leaves no trace."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from edformer.errors import Conflict, EdFormerError
from edformer.model.attributes import Attributes, checked
from edformer.model.events import QUESTION, UNKNOWN, Event
from edformer.model.ids import NO_ID
from edformer.state.entries import Entry, Text, line_of
from edformer.state.history import History

LARGEST_CONTAINER = 256  # events, which leaves room for a long exam
_SEARCHED_ROWS = 32  # more rows than this are found in one pass over the history


class Answer(NamedTuple):
    position: int  # in its request
    row: int
    outcome: int
    option: int = UNKNOWN
    corrects: bool = False  # whether it may change a question that is not pending
    elapsed: float | None = None  # ms spent on the question
    score: float | None = None
    attributes: Attributes | None = None


class Arrival(NamedTuple):
    position: int  # in its request
    event: Event
    attributes: Attributes | None = None
    answer: Answer | None = None  # if it comes with its answer


class Effect(Enum):
    APPLIED, DUPLICATE, NO_SUCH_EVENT = range(3)


class Decision(NamedTuple):
    entries: dict[int, tuple[Entry, bytes]]  # those to put, with their lines, by number
    effects: list[Effect]  # of each answer
    numbers: list[int]  # of each arrival's event
    answered: list[int]  # the numbers of the questions that got their first outcome


def decide(
    history: History,
    answers: Sequence[Answer],
    arrivals: Sequence[Arrival],
    names: Mapping[int, str],
    now: int,
    listed_as: str = "rows",
) -> Decision:
    """Takes the answers, and then the arrivals. One whose row is known only fills a pending outcome."""
    added: dict[int, int] = {}
    decision, size = Decision({}, [], [], []), len(history)
    find: Callable[[int], int | None] = history.find
    if len(answers) + len(arrivals) > _SEARCHED_ROWS:
        find = history.find_all([one.row for one in answers] + [one.event.row for one in arrivals]).get
    for answer in answers:
        number = find(answer.row)
        effect = Effect.NO_SUCH_EVENT if number is None else _answer(history, decision, number, answer, now)
        decision.effects.append(effect)
    for position, event, attributes, own_answer in arrivals:
        if (number := find(event.row)) is None and (number := added.get(event.row)) is None:
            number = added[event.row] = size
            decision.entries[number] = Entry.of(event, number, now), line_of(event, names, attributes)
            size += 1
        else:
            first, _ = _current(history, decision, number)
            if first.content != event.content or first.kind != event.kind:
                raise Conflict(
                    "this learner already has this row_id, with other content",
                    f"{listed_as}[{position}].row_id",
                )
        if own_answer:
            _answer(history, decision, number, own_answer, now, listed_as)
        decision.numbers.append(number)
    return decision


def check_containers(
    history: History, decision: Decision, arrivals: Sequence[Arrival], listed_as: str
) -> None:
    """Refuses an overlong container, since predictions see none of its outcomes and so stop learning.

    Only new events are refused, so a longer container that was imported can be scored and answered.
    """

    def container(number: int) -> int:
        return history.container(number) if number < len(history) else decision.entries[number][0].container

    for (position, event, _, _), number in zip(arrivals, decision.numbers, strict=True):
        if (
            number >= LARGEST_CONTAINER
            and event.container != NO_ID
            and number >= len(history)
            and container(number - LARGEST_CONTAINER) == event.container
            and all(
                container(before) == event.container for before in range(number - LARGEST_CONTAINER, number)
            )
        ):
            raise EdFormerError(
                f"is the same for more than {LARGEST_CONTAINER} events of this learner in a row, and "
                "predictions learn nothing inside a container: send a new id for each set of questions that "
                "is shown together, or none",
                f"{listed_as}[{position}].task_container_id",
            )


def _current(history: History, decision: Decision, number: int) -> tuple[Entry, bytes]:
    return decision.entries.get(number) or (history.entry(number), history.lines[number])


def _answer(
    history: History, decision: Decision, number: int, answer: Answer, now: int, listed_as: str = "answers"
) -> Effect:
    """What an answer leaves out stays as it was, except that an option goes with the outcome that it gave."""
    position, _, outcome, option, corrects, elapsed, score, attributes = answer
    old, line = _current(history, decision, number)
    if old.kind != QUESTION:
        raise EdFormerError(
            "this event is a lecture, which has no outcome", f"{listed_as}[{position}].row_id"
        )
    if old.outcome != UNKNOWN and not corrects:
        return Effect.DUPLICATE
    new_line = _joined(line, attributes, f"{listed_as}[{position}].attributes") if attributes else line
    if old.outcome == UNKNOWN:
        decision.answered.append(number)
    elif outcome == old.outcome:
        option = old.option if option == UNKNOWN else option
        if (
            (option, new_line) == (old.option, line)
            and elapsed in (None, old.elapsed)
            and score in (None, old.score)
        ):
            return Effect.DUPLICATE
    elapsed, score = old.elapsed if elapsed is None else elapsed, old.score if score is None else score
    new = Entry(*old[:6], outcome, option, *old[8:11], now, elapsed, score, old.version, old.derives)
    decision.entries[number] = new, new_line
    return Effect.APPLIED


def _joined(line: bytes, attributes: Attributes, field: str) -> bytes:
    text = Text.parse(line)
    try:
        return text._replace(attributes=checked((text.attributes or {}) | attributes)).line()
    except ValueError as error:
        raise EdFormerError(f"with those that the event has already, it {error}", field) from None
