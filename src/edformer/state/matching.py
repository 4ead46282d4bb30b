"""Finds which of a log's events a learner's history already has, whatever their row ids. It does no I/O.

Three tests, in turn, show that two events are the same: their row id; their content and time; and, without
times, that one side has every event that the other has. A lookalike is an event of the log that may be a
stored one, or may be a new attempt.
"""

from collections import ChainMap, Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from edformer.model.events import NO_TIME, UNKNOWN, Event, Events
from edformer.model.ids import is_made_up, is_made_up_text
from edformer.state.entries import events_of
from edformer.state.history import History

_DAY = 86_400_000
_JITTER = 4000  # ms; times up to half of this apart may be two clocks' readings of one event
_ZONE, _ZONES = 1_800_000, 28  # half an hour in ms, and the most half hours that a time zone is off
_SAMPLE = 50
_Pairs = dict[int, int]  # from a place among the log's events to a stored event's number
_Events = dict[int, Event]  # by place


@dataclass
class Match:
    certain: _Pairs = field(default_factory=dict)
    nested: _Pairs = field(default_factory=dict)  # lookalikes, where one side has all the other's events
    doubtful: _Pairs = field(default_factory=dict)
    apart: bool = False  # whether both sides have events without times that the other lacks


def match(history: History, events: Events, names: Mapping[int, str], has_clock: bool) -> Match:
    """Pairs the log's events with the numbers of stored ones. Without `has_clock`, times are ignored."""
    numbers = _worth_comparing(history, events)
    stored = dict(zip(numbers, map(Event._make, events_of(history.packed, numbers).tolist()), strict=True))
    names = ChainMap(history.names(numbers), names)  # type: ignore[arg-type]
    sides, result = _Sides(stored, dict(enumerate(map(Event._make, events.tolist()))), names), Match()
    result.certain |= sides.pair(sides.given, sides.stored, lambda event: event.row)
    if has_clock and sides.given and sides.stored:
        _by_time(sides, result)
        result.doubtful |= _by_another_clock(sides, names)
    if sides.given and sides.stored:
        _without_times(sides, result, has_clock)
    return result


def _worth_comparing(history: History, given: Events) -> list[int]:
    """The numbers of the stored events that can bear on the result, so that a small log costs little.

    Only an event of the same content can be a partner. Some near in time show whether another clock explains
    the partners. Of the rest, a few of each kind show their clock's grain, and that the store has more.
    """
    stored, times = events_of(history.packed), given["time"][given["time"] != NO_TIME].astype(float)
    chosen, timed = np.isin(stored["content"], given["content"]), stored["time"] != NO_TIME
    made_up = np.array(
        [is_made_up_text(line[2 : line.find(b'"', 2)].decode("latin-1")) for line in history.lines]
    )
    for kind in timed & made_up, timed & ~made_up, ~timed & made_up, ~timed & ~made_up:
        chosen[np.flatnonzero(kind & ~chosen)[: len(given) + _SAMPLE]] = True
    if len(times) and timed.any():
        near = np.flatnonzero(abs(stored["time"] - times.mean()) <= np.ptp(times) + 2 * _DAY)
        chosen[near[:: 1 + len(near) // (_SAMPLE * len(given))]] = True
        chosen[[stored["time"].argmax(), np.flatnonzero(timed)[stored["time"][timed].argmin()]]] = True
    return np.flatnonzero(chosen).tolist()


class _Sides:
    """The events that have no partner yet, by their places."""

    def __init__(self, stored: _Events, given: _Events, names: Mapping[int, str]) -> None:
        self.stored, self.given, self._names = stored, given, names

    def named(self, event: Event) -> bool:
        """Whether the event's row id came from a user. Two such events with different ids rarely match."""
        return not is_made_up(event.row, self._names)

    def comparable(self, given: list[int], stored: list[int]) -> list[tuple[list[int], list[int]]]:
        """Pairs of (given, stored) lists that may match, because one of the two has made-up row ids."""
        return [
            ([at for at in given if not self.named(self.given[at])], stored),
            (given, [at for at in stored if not self.named(self.stored[at])]),
        ]

    def pair(self, given: Iterable[int], stored: Iterable[int], key: Callable[[Event], Hashable]) -> _Pairs:
        """Pairs events with equal keys, earliest with earliest, and removes them from both sides."""
        waiting, pairs = defaultdict[Hashable, deque[int]](deque), {}
        for at in stored:
            if at in self.stored:
                waiting[key(self.stored[at])].append(at)
        for at in list(given):
            if at in self.given and (partners := waiting.get(key(self.given[at]))):
                pairs[at] = partners.popleft()
                del self.given[at], self.stored[pairs[at]]
        return pairs

    def pair_answers(self, given: list[int], stored: list[int], key: Callable[[Event], Hashable]) -> _Pairs:
        """Like `pair`, but only for events whose answers agree.

        Answers agree if they have the same outcome, or the same option (an answer key may have been
        corrected), or if one of them is pending.
        """

        def having(events: _Events, places: list[int], test: Callable[[Event], bool]) -> list[int]:
            return [at for at in places if at in events and test(events[at])]

        pairs = self.pair(given, stored, lambda event: (key(event), event.outcome, event.option))
        pairs |= self.pair(given, stored, lambda event: (key(event), event.outcome))
        chose = having(self.given, given, lambda event: event.option != UNKNOWN)
        pairs |= self.pair(chose, stored, lambda event: (key(event), event.option))
        pairs |= self.pair(given, having(self.stored, stored, lambda event: event.outcome == UNKNOWN), key)
        return pairs | self.pair(
            having(self.given, given, lambda event: event.outcome == UNKNOWN), stored, key
        )


def _by_time(sides: _Sides, result: Match) -> None:
    given, stored = (
        [at for at, event in side.items() if event.time != NO_TIME] for side in (sides.given, sides.stored)
    )
    times = [sides.given[at].time for at in given], [sides.stored[at].time for at in stored]
    cut_to_seconds = any(len(set(own)) > 2 and not any(time % 1000 for time in own) for own in times)

    def key(event: Event) -> Hashable:
        return event.kind, event.content, event.time // (1000 if cut_to_seconds else 1)

    exact = {at for at in given if sides.given[at].time % _DAY}  # a bare date may cover two attempts
    for ours, theirs in sides.comparable(given, stored):
        result.certain |= sides.pair_answers(ours, theirs, key)
        result.certain |= sides.pair([at for at in ours if at in exact], theirs, key)
        result.doubtful |= sides.pair(ours, theirs, key)
    result.doubtful |= sides.pair_answers([at for at in given if at in exact], stored, key)


def _by_another_clock(sides: _Sides, names: Mapping[int, str]) -> _Pairs:
    """Pairs lookalikes whose times come from a clock that is coarser, a little off, or in another zone."""
    given, stored = (
        {at: event for at, event in side.items() if event.time != NO_TIME}
        for side in (sides.given, sides.stored)
    )
    if not given or not stored:
        return {}
    grains = {_grain(given), _grain(stored)}
    unit = max(*grains, _JITTER) if len(grains) > 1 else _JITTER
    shift = 0 if unit == _DAY else _likeliest_zone(given, stored, unit)
    given = {at: event._replace(time=event.time - shift) for at, event in given.items()}
    trial, pairs, overlap = _Sides(stored, given, names), _Pairs(), _overlap(given, stored, unit)
    for ours, theirs in trial.comparable(list(given), list(stored)):
        pairs |= trial.pair_answers(ours, theirs, lambda one: (one.kind, one.content, one.time // unit))
        if unit < _DAY:  # try again for times that were rounded, or fall on two sides of a unit's boundary
            pairs |= trial.pair_answers(
                ours, theirs, lambda one: (one.kind, one.content, (one.time + unit // 2) // unit)
            )
    # A few real repeats match like this by chance. A different clock would explain most of the events in the
    # period that both sides cover.
    if (shift or len(grains) == 1) and len(pairs) < max(3, 0.8 * min(map(len, overlap))):
        return {}
    for ours_at, theirs_at in pairs.items():
        del sides.given[ours_at], sides.stored[theirs_at]
    return pairs


def _grain(events: _Events) -> int:
    """The unit, in ms, to which the events' times were truncated."""
    times = {event.time for event in events.values()}
    units = (_DAY, 60_000, 1000) if len(times) > 2 else (_DAY,)
    return next((unit for unit in units if not any(time % unit for time in times)), 1)


def _likeliest_zone(given: _Events, stored: _Events, unit: int) -> int:
    """How far the given times are ahead, judged by some events at each end of the time that both cover."""
    ours, theirs = _overlap(given, stored, _ZONE * _ZONES)
    times = defaultdict[int, list[int]](list)
    for event in theirs:
        times[event.content].append(event.time)
    gaps = (event.time - time for event in [*ours[:20], *ours[20:][-20:]] for time in times[event.content])
    zones = (divmod(gap + unit, _ZONE) for gap in gaps)
    votes = Counter(zone for zone, rest in zones if rest < 2 * unit and abs(zone) <= _ZONES)
    return _ZONE * max(votes, key=lambda zone: (votes[zone], -abs(zone)), default=0)


def _overlap(one: _Events, other: _Events, margin: int) -> list[list[Event]]:
    """Each side's events in the period that both sides cover."""
    times = [[event.time for event in side.values()] for side in (one, other)]
    first, last = max(map(min, times)) - margin, min(map(max, times)) + margin
    return [[event for event in side.values() if first <= event.time <= last] for side in (one, other)]


def _without_times(sides: _Sides, result: Match, has_clock: bool) -> None:
    kinds = defaultdict[tuple[bool, bool], list[int]](list)
    for at, event in sides.given.items():
        kinds[sides.named(event), has_clock and event.time != NO_TIME].append(at)
    for (named, timed), given in kinds.items():
        stored = [
            at
            for at, event in sides.stored.items()
            if not (timed and event.time != NO_TIME) and not (named and sides.named(event))
        ]
        pairs = sides.pair_answers(given, stored, lambda event: (event.kind, event.content))
        if len(pairs) == min(len(given), len(stored)):
            result.nested |= pairs
        else:
            result.doubtful |= pairs
            result.apart = True
