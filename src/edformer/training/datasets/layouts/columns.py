"""Which column of a file holds which field."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from edformer.errors import EdFormerError
from edformer.training.datasets.options import TimeUnit

POSITION = "edformer_position"
"""Marks a file that EdFormer wrote: this column orders each history, and nothing is tidied or guessed."""
REMOVED = "edformer_removed"
"""Marks a file of changes. A row that has it set voids all that was exported of its learner before."""
FILE_NAME = "(name_of_the_file)"
"""The header of the column that is added, with the file's name, when a whole file is one learner's."""

_QUESTION = (
    "content_id question_id item_id problem_id exercise_id question item problem exercise problem_name "
    "question_name item_name question_code item_code question_number question_no qid "
    "assessment_item_id task_id sequence_id"
)
_TAGS = (
    "tags skill_id skill_ids skills skill skill_name kc_default kc kcs kc_id knowledge_component "
    "knowledge_components knowledge_tag tag tag_id tag_ids concept_id concept concepts topic_id topic topics "
    "knowledge_code"
)
_PART = "part part_id section"

# The usual headers of each field, best first.
LOG_HEADERS = {
    "learner": "user_id learner_id student_id anon_student_id pupil_id uid learner student user pupil "
    f"username student_number student_no learner_name student_name student_email email "
    f"itest_id player subject_id {FILE_NAME}",
    "content": f"{_QUESTION} card_id",
    "step": "step_name",
    "outcome": "answered_correctly correct is_correct correct_first_attempt first_attempt was_correct "
    "correctness outcome result is_right success score review_rating resp",
    "status": "",  # found by its cells, which say that an answer was not graded
    "option": "user_answer chosen_option selected_option chosen_answer selected_answer option choice",
    "time": "timestamp time first_transaction_time start_time step_start_time datetime answered_at "
    "submitted_at date_answered time_answered attempted_at event_time created_at completed_at "
    "end_time ts when review_time server_timestamp",
    "date": "date",
    "order": f"{POSITION} order_id",
    "row": "row_id attempt_id order_id problem_log_id log_id transaction_id interaction_id event_id",
    "container": "task_container_id solving_id container_id container",
    "kind": "content_type_id is_lecture",
    "tags": _TAGS,
    "part": _PART,
    "elapsed": "elapsed_time ms_first_response step_duration duration time_spent time_taken "
    "response_time elapsed review_duration",
    "prior_elapsed": "prior_question_elapsed_time",
    "prior_explanation": "prior_question_had_explanation",
}
# Columns that describe an answer, and are read with no flag. All but the first and the last are attributes.
ATTRIBUTE_HEADERS = {
    "score": "score partial_credit partial_score",
    "hints": "hint_count hints hints_used num_hints n_hints number_of_hints hint_used used_hint",
    "attempts": "attempt_count attempts num_attempts n_attempts number_of_attempts tries incorrects",
    "first_action": "first_action",
    "rating": "review_rating rating ease",
    "end": "end_time step_end_time ended_at",
}
QUESTION_HEADERS = {
    "id": f"{_QUESTION} id",
    "key": "correct_answer correct_option answer_key key",
    "tags": _TAGS,
    "part": _PART,
    "title": "title question_title item_title problem_title exercise_title",
    "retired": "retired is_retired",
}
LECTURE_HEADERS = {"id": "lecture_id lecture video_id content_id id", "tags": _TAGS, "part": _PART}
SKILL_HEADERS = {
    "id": "skill_id tag_id kc_id concept_id topic_id skill_code id code skill tag kc concept topic "
    "part_id part question_id item_id content_id skill_name name",
    "name": "name skill_name tag_name kc_name concept_name topic_name part_name title label skill",
    "requires": "requires required_skills requirements prerequisites prerequisite prerequisite_ids "
    "prerequisite_id prerequisite_skills prereqs depends_on needs",
}

# Any table may have such columns, so they say little of which row is the header or which sheet is meant.
_WEAK = {"title", "retired"}

_TIMED = {"time", "elapsed", "prior_elapsed"}
_UNITS: dict[TimeUnit, str] = {
    "ns": "ns nanoseconds",
    "us": "us microseconds",
    "ms": "ms msec millis milliseconds",
    "s": "s sec secs seconds",
    "min": "min mins minutes",
}
_TIME_QUALIFIERS = {"in", "utc", "unix", "epoch", *" ".join(_UNITS.values()).split()}


@lru_cache(maxsize=4096)
def words(header: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return re.findall(r"[^\W_]+", spaced.casefold())


def plain(header: str) -> str:
    """`User ID`, `userId` and `user_id` are one name."""
    return "".join(words(header))


def is_datashop_skill(header: str) -> bool:
    """DataShop names the column after a model of skills, as in `KC (Default)`."""
    return bool(re.match(r"(?i)\s*kc\s*\(", header))


def unit_in(header: str) -> TimeUnit | None:
    own = set(words(header))
    return next((unit for unit, names in _UNITS.items() if own & set(names.split())), None)


def _name(header: str, timed: bool) -> str:
    """The header as `plain` gives it. With `timed`, words for a unit or a zone are dropped too."""
    return "".join(word for word in words(header) if not (timed and word in _TIME_QUALIFIERS))


@dataclass(frozen=True)
class Vocabulary:
    """The usual headers of a kind of file, and those that the user named."""

    usual: Mapping[str, str]
    named: Mapping[str, str]

    def count(self, header: Sequence[str]) -> float:
        """How many fields a row names. Those in _WEAK add a half, and only beside a single other."""
        found = self.candidates(header).keys()
        strong = len(found - _WEAK)
        return strong + 0.5 if strong == 1 and found & _WEAK else strong

    def find(self, header: Sequence[str], place: str) -> dict[str, list[int]]:
        """The columns of each field that is present. Only tags and titles can have several."""
        found = self.candidates(header)
        for field, name in self.named.items():
            if name and field not in found:
                raise EdFormerError(f"{place}: no column is named {name!r}; {describe(header)}")
        for field, columns in found.items():
            if len(columns) > 1 and field not in ("tags", "title"):
                raise EdFormerError(
                    f"{place}: {len(columns)} columns are named {header[columns[0]]!r}: rename one"
                )
        return found

    def candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """As `find`, but it refuses nothing."""
        found = {}
        for field, name in self.named.items():
            same = [i for i, cell in enumerate(header) if name and cell.strip() == name.strip()]
            found[field] = same or [i for i, cell in enumerate(header) if plain(cell) == plain(name) != ""]
        taken = {index for field, columns in found.items() if field != "order" for index in columns}
        matches: dict[str, dict[int, list[int]]] = {}  # field -> rank of the header -> columns
        for index, cell in enumerate(header):
            if index not in taken:
                for field, rank in self._fields_of(cell):
                    matches.setdefault(field, {}).setdefault(rank, []).append(index)
        for field, ranked in matches.items():
            found.setdefault(field, self._as_spelled(field, header, ranked[min(ranked)]))
        if skills := [cell for cell in header if is_datashop_skill(cell)]:
            found.setdefault("tags", [index for index, cell in enumerate(header) if cell == skills[0]])
        return {field: found[field] for field in self.usual if found.get(field)}

    def _as_spelled(self, field: str, header: Sequence[str], columns: list[int]) -> list[int]:
        """Of headers such as `problem_log_id` and `problemlogid`, prefers the usual spelling."""
        if len(columns) == 1 or field == "tags":
            return columns
        usual = self.usual[field].split()
        return [index for index in columns if header[index].strip().lower() in usual] or columns

    def _fields_of(self, cell: str) -> Iterator[tuple[str, int]]:
        for timed in (False, True):
            yield from self._ranks.get((timed, _name(cell, timed)), [])

    @cached_property
    def _ranks(self) -> dict[tuple[bool, str], list[tuple[str, int]]]:
        ranks: dict[tuple[bool, str], list[tuple[str, int]]] = {}
        for field, names in self.usual.items():
            for rank, name in enumerate(names.split()):
                timed = field in _TIMED
                ranks.setdefault((timed, _name(name, timed)), []).append((field, rank))
        return ranks


def describe(header: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in header[:40])
    return f"the columns are {shown}{', ...' if len(header) > 40 else ''}"
