"""The command-line flags that state how a log was read, so that a later export is read the same way."""

from collections import Counter
from dataclasses import fields, replace

from edformer.training.datasets.layouts.columns import FILE_NAME
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.reader import LogReader


def flags_of(reader: LogReader) -> list[str]:
    """The flags that the user gave, and one for each thing that the reader worked out itself."""
    given, found = reader.options, reader.fields
    options = replace(
        given,
        layout=reader.table.layout.name,
        columns=_columns(reader) | dict(given.columns),
        time_unit=given.time_unit or reader.clock.unit,
        date_order=given.date_order or reader.clock.date_order,
    )
    if "prior_elapsed" not in found:  # the flag would change that column's unit too
        options = replace(options, elapsed_unit=given.elapsed_unit or found.duration_units.get("elapsed"))
    flags = []
    for name in (one.name for one in fields(options)):
        value, flag = getattr(options, name), f"--{name.replace('_', '-')}"
        if name == "columns":
            flags += [word for field, header in value.items() for word in ("--column", f"{field}={header}")]
        elif isinstance(value, tuple):
            flags += [word for code in value for word in (flag, code)]
        elif value != getattr(ReadOptions(), name):
            flags += [flag] if value is True else [flag, str(value)]
    return flags


def _columns(reader: LogReader) -> dict[str, str]:
    """The columns that were chosen by their header or their cells, and not fixed by the layout."""
    table = reader.table
    # In a folder, a field can have another header in each file, and then no one flag names it.
    spellings = Counter(field for field, _ in table.headers)
    columns = {field: header for field, header in reader.fields.headers if spellings[field] == 1}
    if reader.fields.exact or table.layout.name not in ("rows", "assistments"):
        # Of a tool's own export, only DataShop's model of skills is a choice.
        return {"tags": reader.fields.name("tags")} if table.layout.name == "datashop" else {}
    if table.guesses:
        columns |= table.guesses.named
        if not table.guesses.tags_are_skills:
            del columns["tags"]
    return {field: "" if header == FILE_NAME else header for field, header in columns.items()}
