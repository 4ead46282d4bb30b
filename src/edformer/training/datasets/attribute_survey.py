"""Which of a log's attributes a new model reads, and whether as numbers or as categories."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edformer.errors import EdFormerError
from edformer.model.attributes import END_TIME, LABEL, MOST_GROUPS, Roles, category_of, number_of, parsed
from edformer.model.blocks import learner_of_events
from edformer.model.catalogue import Catalogue
from edformer.model.events import Log, answered, blank_details
from edformer.model.features.attribute_inputs import Attribute, slots_of
from edformer.model.ids import code_of
from edformer.training.datasets.leaks import copy_in, leak_in
from edformer.training.datasets.notes import Warn

MOST_READ = 16  # attributes of events
MOST_CATEGORIES = {True: 16, False: 4}  # of one attribute, by whether it is known before the answer
LEAST_ANSWERS = 20  # with a value, for it to be worth an input
_MOST_SAMPLED = 200_000
_NUMERIC = 0.95  # an attribute is a number if this share of its values are
_ANSWER = np.dtype([("learner", "i8"), ("question", "i8"), ("outcome", "i1"), ("score", "f8"), ("text", "O")])


class AttributeSurvey:
    """Keeps an even sample of the answers of the blocks that it is given."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        """Those that any event has."""
        self._sample, self._stride, self._learners = np.empty(0, _ANSWER), 1, 0

    def add(self, log: Log) -> Log:
        details = blank_details(log.events) if log.details is None else log.details
        self.names.update(*parsed(set(details["attributes"].tolist())))
        at = np.flatnonzero(answered(log.events))[:: self._stride]
        some = np.empty(len(at), _ANSWER)
        some["learner"] = self._learners + learner_of_events(log.offsets)[at]
        some["question"], some["outcome"] = log.events["content"][at], log.events["outcome"][at]
        some["score"], some["text"] = details["score"][at], details["attributes"][at]
        self._sample, self._learners = np.append(self._sample, some), self._learners + len(log.learners)
        while len(self._sample) > _MOST_SAMPLED:
            self._sample, self._stride = self._sample[::2].copy(), 2 * self._stride
        return log

    @property
    def has_scores(self) -> bool:
        """Scores count only if they say more than the outcomes."""
        return bool((abs(self._sample["score"] - self._sample["outcome"]) > 0).sum() >= LEAST_ANSWERS)

    def attributes(self, roles: Roles, say: Warn) -> list[Attribute]:
        """Those with a role, and then the commonest. One that gives the outcome away is refused."""
        named = [name for name, role in roles.items() if role != "question"]
        if len(named) > MOST_READ:
            raise EdFormerError(
                f"--before and --after name {len(named)} attributes, and the limit is {MOST_READ}"
            )
        for name in named:
            if name not in self.names:
                raise EdFormerError(f"--{roles[name]}: no event has a value of {name!r}")
        given = parsed(self._sample["text"])
        counts = Counter(name for own in given for name in own)
        others = sorted(counts.keys() - {*named, END_TIME}, key=lambda name: (-counts[name], name))
        others = [name for name in others if not name.startswith(LABEL)]
        if len(names := named + others) > MOST_READ:
            say(f"attributes beyond the {MOST_READ} commonest are not read, such as {names[MOST_READ]!r}")
        found = list(_measured(None, False, self._sample["score"].tolist(), ())) if self.has_scores else []
        for name in names[:MOST_READ]:
            values, before = [own.get(name) for own in given], roles.get(name, "after") != "after"
            if name not in named and self._is_of_learners(values):
                say(f"the attribute {name!r} describes learners and not answers, so it is read only if named")
                continue
            if roles.get(name) == "before" and (leak := leak_in(values, self._sample)):
                raise EdFormerError(
                    f"--before: {name!r} gives the outcome away: {leak}. "
                    "Use --after if it describes the answer, or --surely-before if it is known in time"
                )
            if not (own := list(_measured(name, before, values, _categories(values, before)))):
                say(
                    f"the attribute {name!r} is not read, since too few answers share a value or differ in it"
                )
            found += [replace(one, vouched=roles.get(name) == "surely-before") for one in own]
        return found

    def groups(self, catalogue: Catalogue, roles: Roles, say: Warn) -> list[str]:
        """The attributes that group the questions: those with that role, and then the commonest."""
        named = [name for name, role in roles.items() if role == "question"]
        counts = Counter(
            name for content in catalogue.questions.values() for name in content.attributes or ()
        )
        groups: list[str] = []
        for name in dict.fromkeys([*named, *sorted(counts, key=lambda name: (-counts[name], name))]):
            if not counts[name]:
                raise EdFormerError(
                    f"--question-attribute: no question has a value of {name!r}, in the log or its catalogue"
                )
            values = {code_of(id_): content.group(name) for id_, content in catalogue.questions.items()}
            sizes = Counter(values.values())
            if len(sizes) < 2 or max(size for value, size in sizes.items() if value is not None) < 2:
                say(f"the attribute {name!r} of questions is not read, since it does not group them")
            elif len(groups) == MOST_GROUPS:
                say(f"the attribute {name!r} of questions is not read: a model reads {MOST_GROUPS} at most")
            elif leak := copy_in(list(map(values.get, self._sample["question"].tolist())), self._sample):
                raise EdFormerError(f"the attribute {name!r} of questions gives the outcome away: {leak}")
            else:
                groups.append(name)
        return groups

    def _is_of_learners(self, values: Sequence[Any]) -> bool:
        pairs = {
            pair for pair in zip(self._sample["learner"].tolist(), values, strict=True) if pair[1] is not None
        }
        return len({value for _, value in pairs}) > 1 and len(pairs) == len(dict(pairs))


def _categories(values: Sequence[Any], before: bool) -> tuple[str, ...] | None:
    """The values to tell apart. There are none for a number, and it is None if no value is common enough."""
    counts = Counter(category_of(value) for value in values if value is not None)
    numbers = sum(count for text, count in counts.items() if not np.isnan(number_of(text)))
    is_code = 2 < len(counts) <= MOST_CATEGORIES[False]  # such as a card's rating, or a kind of action
    if numbers >= _NUMERIC * counts.total() and not is_code:
        return ()
    common = sorted(counts, key=lambda text: (-counts[text], text))[: MOST_CATEGORIES[before]]
    return tuple(text for text in common if counts[text] >= max(LEAST_ANSWERS, counts.total() / 200)) or None


def _measured(
    name: str | None, before: bool, values: Sequence[Any], categories: tuple[str, ...] | None
) -> Iterator[Attribute]:
    """The attribute, if it is worth reading."""
    if categories is not None:
        slots = slots_of(values, categories)
        slots = slots[~np.isnan(slots[:, 0])]
        if len(slots) >= LEAST_ANSWERS and np.ptp(slots, 0).all():
            yield Attribute(
                name, before, categories, tuple(slots.mean(0).tolist()), tuple(slots.std(0).tolist())
            )


def described(attributes: Sequence[Attribute], groups: Sequence[str]) -> dict[str, str]:
    """How each is used, in words."""
    lines = {}
    for one in attributes:
        kind = f"one of {', '.join(map(repr, one.categories))}" if one.categories else "a number"
        seen = "seen by its own row" if one.before else "seen by later containers"
        lines["the score" if one.name is None else repr(one.name)] = f"{kind}, {seen}"
    return lines | {f"{name!r} of questions": "a group that they belong to" for name in groups}
