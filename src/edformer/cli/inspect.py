import json
import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edformer.cli.log_options import reads_log
from edformer.training.datasets.log_files import LogFiles
from edformer.training.datasets.notes import aligned

if TYPE_CHECKING:
    from edformer.training.datasets.summary import Reading, Summary

_SAMPLE_COLUMNS = {
    "user_id": "learner",
    "row_id": "row",
    "content_id": "content",
    "task_container_id": "container",
    "timestamp": "time (ms)",
    "user_answer": "option",
    "answered_correctly": "outcome",
}


@reads_log
def command(
    log: LogFiles, as_json: Annotated[bool, typer.Option("--json", help="Print JSON only.")] = False
) -> None:
    """Check a whole log, and show how it was understood."""
    from edformer.training.datasets.attribute_survey import AttributeSurvey, described
    from edformer.training.datasets.reader import LogReader
    from edformer.training.datasets.source import streamed
    from edformer.training.datasets.summary import Reading, Tally

    source, survey = log.source(), AttributeSurvey()
    with streamed(source, None) as logs:
        tally = Tally(map(survey.add, logs))
    say = source.notes.say
    inputs = described(
        survey.attributes(source.roles, say), survey.groups(source.catalogue, source.roles, say)
    )
    summary = tally.summary(source.catalogue)
    reading = Reading.of(source) if isinstance(source, LogReader) else None
    if reading:
        files = {"--questions": log.questions, "--lectures": log.lectures, "--skills": log.skills}
        reading.flags.extend(word for flag, path in files.items() if path for word in (flag, str(path)))
    if as_json:
        print(
            json.dumps(
                {
                    "reading": reading and asdict(reading),
                    **asdict(summary),
                    "inputs": inputs,
                    "notes": source.notes.said,
                },
                indent=2,
            )
        )
        return
    print(aligned(_reading_lines(reading) if reading else [["Format", "a prepared log"]]))
    print()
    print(aligned(_summary_lines(summary)))
    if inputs:
        print("\nA model that is trained on this log also reads:")
        print(aligned([[f"  {name}", use] for name, use in inputs.items()]))
    print()
    sample = [[event[name] for name in _SAMPLE_COLUMNS] for event in summary.sample]
    print(aligned([list(_SAMPLE_COLUMNS.values()), *sample]))
    if reading:
        print("\nThese flags state what was understood. Give them to read later exports in the same way:")
        print(aligned([[shlex.join(reading.flags)]]))


def _reading_lines(reading: "Reading") -> list[list[Any]]:
    return [
        ["Format", reading.format],
        ["Layout", reading.layout],
        ["Header", reading.header],
        *([f"  {field}", ", ".join(headers)] for field, headers in reading.columns.items()),
        ["Not used", ", ".join(reading.unused_columns) or None],
        ["Times", reading.times],
        ["Rows", f"{reading.rows:,}, of which {reading.merged_rows:,} repeat an attempt"],
    ]


def _summary_lines(s: "Summary") -> list[list[Any]]:
    tags = f", such as {', '.join(map(repr, s.tags[:3] + s.tags[3:][-2:]))}" if s.tags else ""
    gap = f", with a median gap of {s.median_gap_seconds:,.6g} s" if s.median_gap_seconds else ""
    return [
        [
            "Learners",
            f"{s.learners:,}, with a median of {s.median_history:,} events and at most {s.longest_history:,}",
        ],
        [
            "Events",
            f"{s.events:,} in {s.containers:,} containers, of which {s.lectures_watched:,} are lectures",
        ],
        ["Outcomes", f"{s.correct:,} correct, {s.wrong:,} wrong, {s.pending:,} pending"],
        ["With an option", f"{s.with_option:,}"],
        ["With a time", f"{s.with_time:,}{gap}"],
        ["Questions", f"{s.questions:,}, of which {s.questions_in_catalogue:,} have a part, tag or key"],
        ["With a title", f"{s.titled_questions:,}"],
        ["Retired", f"{s.retired_questions:,}"],
        ["Parts", f"{s.parts:,}"],
        ["Tags", f"{len(s.tags):,}{tags}"],
        ["Named skills", f"{s.named_skills:,}"],
        ["Requirements", f"{s.requirements:,}"],
        ["Digest", s.digest],
    ]
