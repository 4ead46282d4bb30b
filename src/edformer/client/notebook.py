"""`edformer.train` and `edformer.evaluate`. They take frames as well as files, and the flags as keywords."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from edformer.client.methods import encode
from edformer.client.rows import Frame, with_named_index
from edformer.errors import EdFormerError
from edformer.training.datasets.log_files import LogFiles
from edformer.training.datasets.options import ReadOptions, named_columns
from edformer.training.settings import RunOptions, TrainSettings

Table = str | os.PathLike[str] | Frame
T = TypeVar("T")


def train(log: Table, out: str | os.PathLike[str], **options: Any) -> Path:
    """Train a model, as `edformer train` does, and give its folder. `--max-steps 9` is `max_steps=9`."""
    from edformer.training.train import train

    for name in "current_gap", "mixed_precision", "trees":  # each also has a flag that turns it off
        if (off := options.pop(f"no_{name}", None)) is not None:
            options[name] = not off
    with _log_files(log, options) as files:
        settings, run = _take(TrainSettings, options), _take(RunOptions, options)
        _check_all_taken("train", options)
        return train(files, Path(out), settings, run).path


def evaluate(model: str | os.PathLike[str], log: Table, **options: Any) -> dict[str, Any]:
    """Score a model on a log. Gives what `edformer evaluate --json` prints."""
    from edformer.training.evaluate import EvaluateOptions, evaluate_model
    from edformer.training.evaluation.summary import json_summary

    options.pop("json", None)
    with _log_files(log, options) as files:
        chosen = _take(EvaluateOptions, options)
        _check_all_taken("evaluate", options)
        return json_summary(*evaluate_model(Path(model), files, chosen))


@contextmanager
def _log_files(log: Table, options: dict[str, Any]) -> Iterator[LogFiles]:
    """The log's files, from the options about the log, which it removes. Frames become temporary files."""
    if "columns" in options:
        raise EdFormerError("there is no option 'columns': write column={FIELD: HEADER}")
    columns = options.pop("column", None) or {}
    if not isinstance(columns, Mapping):
        columns = named_columns([columns] if isinstance(columns, str) else columns)
    options["columns"] = {name: header or "" for name, header in columns.items()}
    for name in (
        "missing",
        "before",
        "surely_before",
        "after",
        "question_attribute",
        "by",
    ):  # flags that can be repeated
        if isinstance(options.get(name), str | int | float):
            options[name] = [options[name]]
    tables = {
        name: table
        for name in ("questions", "lectures", "skills")
        if (table := options.pop(name, None)) is not None
    }
    with TemporaryDirectory(prefix="edformer-") as scratch:
        paths = {name: _saved(table, Path(scratch, name)) for name, table in {"log": log, **tables}.items()}
        try:
            yield LogFiles(paths.pop("log"), options=_take(ReadOptions, options), **paths)
        except EdFormerError as error:
            error.args = (str(error.args[0]).replace(f"{scratch}{os.sep}", "the frame "),)
            raise


def _take(kind: type[T], options: dict[str, Any]) -> T:
    """Makes the dataclass from the options that are its fields, and removes them. None means the default."""
    chosen = {}
    for field in fields(kind):  # type: ignore[arg-type]
        if (value := options.pop(field.name, None)) is not None:
            adapter: TypeAdapter[Any] = TypeAdapter(
                get_type_hints(kind)[field.name], config=ConfigDict(coerce_numbers_to_str=True)
            )
            try:
                chosen[field.name] = adapter.validate_python(value)
            except ValidationError as error:
                raise EdFormerError(error.errors()[0]["msg"], field.name) from None
    return kind(**chosen)


def _check_all_taken(command: str, options: Mapping[str, Any]) -> None:
    for name in options:
        raise EdFormerError(f"{command} has no option {name!r}: `edformer {command} --help` lists its flags")


def _saved(value: Any, path: Path) -> Path:
    """A frame becomes a file, so that it is understood just as a file is."""
    if type(value).__module__.startswith("polars."):
        value.lazy().collect().write_parquet(path)
    elif hasattr(value, "to_csv"):  # pandas, which writes Parquet only with a library that it may lack
        frame = with_named_index(value).copy(deep=False)
        for name, lengths in frame.select_dtypes("timedelta").items():
            frame[name] = (lengths.dt.total_seconds() * 1000).map("{:.3f} ms".format, na_action="ignore")
        if "attributes" in frame:
            frame["attributes"] = frame["attributes"].map(
                lambda one: encode(one).decode() if isinstance(one, dict) else one
            )
        frame.to_csv(path, index=False)
    elif isinstance(value, str | os.PathLike):
        return Path(value)
    else:
        raise EdFormerError(f"give a path or a frame, not a {type(value).__name__}", path.name)
    return path
