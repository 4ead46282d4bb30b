"""How a log was understood, for `edformer inspect`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edformer.model.blocks import container_of_events, digest_of, learner_range
from edformer.model.catalogue import Catalogue, Content
from edformer.model.events import LECTURE, NO_TIME, UNKNOWN, Log
from edformer.model.ids import id_of
from edformer.training.datasets.flags import flags_of
from edformer.training.datasets.parsing.attributes import OBJECT, column_of
from edformer.training.datasets.reader import LogReader
from edformer.training.datasets.writer import riiid_frame

_SAMPLE = 5


@dataclass(frozen=True)
class Reading:
    format: str
    layout: str
    header: str  # the file and line of the header
    columns: dict[str, list[str]]  # headers by field
    unused_columns: list[str]
    times: str
    rows: int
    merged_rows: int
    flags: list[str]  # the command-line words that read the log in this way

    @classmethod
    def of(cls, reader: LogReader) -> "Reading":
        fields, times = reader.fields, reader.clock.description
        heading, layout = fields.heading, reader.table.layout
        if times == "none":
            by = (
                f"are sorted by {fields.name('order')!r}"
                if "order" in fields
                else "go by the order of the file"
            )
            times = f"none, so rows {by}"
        columns = {name: [heading.names[index] for index in found] for name, found in fields.columns.items()}
        roles, own = reader.options.roles, reader.attributes
        further = [("score", own.score), ("end", own.chosen.end)]
        further += [(roles.get(name, "after"), header) for name, header in own.headers.items()]
        for name in reader.options.question_attribute:
            if (column := column_of(heading, name)) is not None:
                further.append(("question attribute", heading.names[column].strip()))
        if own.chosen.objects:
            further += [("attributes", name) for name in heading.names if name.partition(".")[0] == OBJECT]
        for name, header in further:
            if header:
                columns.setdefault(name, []).append(header)
        return cls(
            heading.format,
            layout.name,
            heading.place,
            columns,
            [
                name
                for index in fields.unused
                if not re.fullmatch(layout.consumes, name := heading.names[index])
                and name.strip() not in (header for _, header in further)
            ],
            times,
            reader.row_count,
            reader.merged_count,
            flags_of(reader),
        )


@dataclass
class Summary:
    learners: int = 0
    events: int = 0
    containers: int = 0
    largest_container: int = 0
    correct: int = 0
    wrong: int = 0
    pending: int = 0
    lectures_watched: int = 0
    with_option: int = 0
    with_time: int = 0
    median_history: int = 0
    longest_history: int = 0
    median_gap_seconds: float | None = None  # between a learner's containers, in the first block
    questions: int = 0
    questions_in_catalogue: int = 0
    titled_questions: int = 0
    retired_questions: int = 0
    named_skills: int = 0
    requirements: int = 0
    parts: int = 0
    tags: list[str] = field(default_factory=list)
    digest: str = ""
    sample: list[dict[str, Any]] = field(default_factory=list)  # the first events of one learner


class Tally:
    def __init__(self, logs: Iterable[Log]) -> None:
        self._summary = Summary()
        self._lengths: list[int] = []
        self._questions: set[str] = set()
        self._summary.digest = digest_of(map(self._add, logs))

    def summary(self, catalogue: Catalogue) -> Summary:
        summary = self._summary
        met = [catalogue.questions.get(id_, Content()) for id_ in self._questions]
        listed = [one for one in met if one.part or one.tags or one.correct_option is not None]
        summary.learners, summary.events = len(self._lengths), sum(self._lengths)
        summary.median_history, summary.longest_history = int(np.median(self._lengths)), max(self._lengths)
        summary.questions, summary.questions_in_catalogue = len(self._questions), len(listed)
        summary.titled_questions = sum(content.title is not None for content in met)
        summary.retired_questions = sum(bool(content.retired) for content in met)
        summary.named_skills = sum(skill.name is not None for skill in catalogue.skills.values())
        summary.requirements = sum(len(skill.requires) for skill in catalogue.skills.values())
        summary.parts = len({content.part for content in listed} - {None})
        summary.tags = sorted({tag for content in listed for tag in content.tags}, key=lambda t: (len(t), t))
        return summary

    def _add(self, log: Log) -> Log:
        summary, events = self._summary, log.events
        asked = events[events["kind"] != LECTURE]
        if not self._lengths:
            first = riiid_frame(learner_range(log, 0, 1), str).head(_SAMPLE)
            summary.sample = first.drop(first.columns[-1]).to_dicts()
            summary.median_gap_seconds = _median_gap(log)
        self._lengths += np.diff(log.offsets).tolist()
        self._questions.update(str(id_of(code, log.names)) for code in np.unique(asked["content"]).tolist())
        sizes = np.bincount(container_of_events(events, log.offsets))
        summary.containers += len(sizes)
        summary.largest_container = max(summary.largest_container, int(sizes.max()))
        summary.correct += int((asked["outcome"] == 1).sum())
        summary.wrong += int((asked["outcome"] == 0).sum())
        summary.pending += int((asked["outcome"] == UNKNOWN).sum())
        summary.lectures_watched += len(events) - len(asked)
        summary.with_option += int((asked["option"] != UNKNOWN).sum())
        summary.with_time += int((events["time"] != NO_TIME).sum())
        return log


def _median_gap(log: Log) -> float | None:
    """The median of the seconds between events, which shows whether the unit of time was read rightly."""
    time = np.where(log.events["time"] == NO_TIME, np.nan, log.events["time"])
    gaps = np.delete(np.diff(time), log.offsets[1:-1] - 1)
    return float(np.median(gaps[gaps > 0])) / 1000 if (gaps > 0).any() else None
