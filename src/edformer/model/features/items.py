"""What a vocabulary and a catalogue say of each question and lecture, as the table that the scan reads."""

from array import array
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from edformer.model.attributes import MOST_GROUPS
from edformer.model.catalogue import Catalogue, Content
from edformer.model.events import LECTURE, QUESTION
from edformer.model.features.cells import LARGEST_KEY
from edformer.model.features.inputs import FIRST_CONTENT, UNKNOWN_LECTURE, UNKNOWN_QUESTION
from edformer.model.features.scan import ITEM
from edformer.model.features.tags import TagSets
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.ids import code_of

_SKILLS = 1 << 23  # the hashes start here, above the rows of questions that are their own skill
_NO_GROUPS = (0,) * MOST_GROUPS


def item_table(
    vocabulary: Vocabulary, catalogue: Catalogue, tag_sets: TagSets, only: Collection[str] | None = None
) -> tuple[NDArray[Any], TagSets]:
    """The items of `scan.Items`, or `only` those of some questions, and `tag_sets` with any that they add."""
    parts = {part: row for row, part in enumerate(vocabulary.parts, 1)}
    tags = {tag: row for row, tag in enumerate(vocabulary.tags, 1)}
    questions = {id_: number for number, id_ in enumerate(vocabulary.questions)}
    lectures = {id_: row for row, id_ in enumerate(vocabulary.lectures, FIRST_CONTENT + len(questions))}

    @cache
    def placed(part: str | None, named: tuple[str, ...]) -> tuple[int, tuple[int, ...], int, float]:
        """The part's row, the tags' rows, the skill and its easiness."""
        row, rows = parts.get(part or "", 0), tuple(tags[tag] for tag in dict.fromkeys(named) if tag in tags)
        names = sorted(rows) or [-row]
        skill = _SKILLS + xxh3_64_intdigest(np.array(names, "<i4").tobytes()) % _SKILLS if rows or row else 0
        return row, rows, skill, skill_easiness(vocabulary, row, rows)

    def item(kind: int, id_: str | None, content: Content) -> tuple[tuple[Any, ...], tuple[int, ...]]:
        part, own_tags, skill, easiness = placed(content.part, content.tags)
        number, groups = questions.get(id_ or ""), _NO_GROUPS
        if vocabulary.group_effects:
            easiness, groups = (
                easiness + vocabulary.effect_of_groups(content),
                _group_keys(vocabulary, content),
            )
        if kind == LECTURE:
            row, figures = lectures.get(id_ or "", UNKNOWN_LECTURE), (0.0, 0.0, 0.0, 0)
        elif number is not None and (vocabulary.support[number] or vocabulary.embeds_unanswered):
            row, figures = (
                FIRST_CONTENT + number,
                vocabulary.remeasured.get(id_ or "") or vocabulary.figures_at(number),
            )
        else:
            guess = easiness + vocabulary.authored.get(id_ or "", 0.0)
            row, figures = UNKNOWN_QUESTION, vocabulary.remeasured.get(id_ or "", (guess, guess, 0.0, 0))
        key = 0 if id_ is None else code_of(id_) if kind == QUESTION else ~code_of(id_)
        right = content.correct_option
        option = right + 1 if right is not None and right < vocabulary.options else 0
        fields = row, part, option, *figures, skill or row, easiness
        mark = xxh3_64_intdigest(array("d", [*fields, *own_tags, *filter(None, groups)]))
        return (key, *fields[:3], 0, 0, 0, *fields[3:], 0, groups, mark, 0), own_tags

    if only is None:
        kinds = (QUESTION, questions, catalogue.questions), (LECTURE, lectures, catalogue.lectures)
        known = (
            item(kind, id_, listed.get(id_, Content()))
            for kind, own, listed in kinds
            for id_ in {*own, *listed}
        )
        table = [item(QUESTION, None, Content()), item(LECTURE, None, Content()), *sorted(known)]
    else:
        table = [item(QUESTION, id_, catalogue.questions.get(id_, Content())) for id_ in only]
    items, tag_sets = np.array([fields for fields, _ in table], ITEM), tag_sets.grown(own for _, own in table)
    items["tags"] = [tag_sets.numbers[own] for _, own in table]
    items["first_tag"], items["tag_count"] = tag_sets.starts[items["tags"]], tag_sets.counts[items["tags"]]
    items["expected"] = 1 / (1 + np.exp(-items["easiness"].astype(np.float64)))
    return items, tag_sets


def _group_keys(vocabulary: Vocabulary, content: Content) -> tuple[int, ...]:
    """They are hashes, so that a learner has a record even in a group that training never met."""
    pairs = ((name, content.group(name)) for name in vocabulary.group_effects)
    keys = (0 if pair[1] is None else xxh3_64_intdigest(repr(pair).encode()) & LARGEST_KEY for pair in pairs)
    return (*keys, *_NO_GROUPS)[:MOST_GROUPS]


def skill_easiness(vocabulary: Vocabulary, part: int, tags: tuple[int, ...]) -> float:
    """The easiness that a part and tags suggest. `part` and `tags` are rows, which count from 1."""
    of_part = vocabulary.part_effects[part - 1] if part else 0.0
    of_tags = sum(vocabulary.tag_effects[tag - 1] for tag in tags) / max(len(tags), 1)
    return vocabulary.default_easiness + of_part + of_tags
