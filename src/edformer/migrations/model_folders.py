"""Converts the files of model folders of formats 1 to 5 to today's, in memory. The folder stays as it is.

1 and 2 do not record their inputs, which are of specification 1. Format 3 records them.
4 adds specification 2, with its contexts and trees.
5 adds watermarks, which are made from whole learner ids.
None of them has a safetensors file: their weights are only in the SavedModel.
"""

from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import orjson

from edformer.errors import EdFormerError
from edformer.migrations.saved_model_variables import read_variables
from edformer.migrations.watermarks import WHOLE_IDS
from edformer.model.features.contexts import NO_CONTEXTS
from edformer.model.features.own_inputs import specification
from edformer.model.folder import files
from edformer.model.folder.contents import Export
from edformer.model.folder.watermarks import LogWatermarks, Watermarks
from edformer.model.folder.weights import weights_file
from edformer.model.network.trees import Trees

_FILLED_IN_BY_THE_RECIPE = "epochs", "batch_size", "learning_rate", "trust"


def converted_file(folder: Path, version: int, name: str) -> bytes:
    match name:
        case files.CONFIG:
            return orjson.dumps(_config(folder, version))
        case files.VOCABULARY if _config(folder, version)["export"] == Export.ONLY_ITSELF:
            return orjson.dumps(_vocabulary_of_specification_1(folder))
        case files.CONTEXTS if version < 4:
            np.save(content := BytesIO(), NO_CONTEXTS)
            return content.getvalue()
        case files.WEIGHTS:
            return _weights(folder)
        case files.RECORD:
            return orjson.dumps(_training_record(folder))
        case files.WATERMARKS:
            return (Watermarks(complete=False) if version < 5 else _watermarks(folder)).to_bytes()
    return files.stored_bytes(folder, name)


def _json(folder: Path, name: str) -> Any:
    return files.parse_json(folder / name, files.stored_bytes(folder, name))


def _config(folder: Path, version: int) -> dict[str, Any]:
    config: dict[str, Any] = {"trust": 1.0} | _json(folder, files.CONFIG)
    if version < 3:
        config["inputs"] = asdict(specification(1))
    export = Export.ONLY_ITSELF if config["inputs"]["version"] == 1 else Export.NOT_FOR_A_GPU
    return config | {"format_version": files.FORMAT_VERSION, "export": export}


def _vocabulary_of_specification_1(folder: Path) -> dict[str, Any]:
    """A model of specification 1 does not judge a question by its part and tags, even an unanswered one."""
    vocabulary: dict[str, Any] = _json(folder, files.VOCABULARY)
    return vocabulary | {
        "part_effects": [0.0] * len(vocabulary["parts"]),
        "tag_effects": [0.0] * len(vocabulary["tags"]),
        "embeds_unanswered": True,
    }


def _weights(folder: Path) -> bytes:
    network, tables = (read_variables(folder / files.SAVED_MODEL, group) for group in ("weights", "trees"))
    return weights_file(
        [network[key] for key in sorted(network, key=int)], Trees(**tables) if tables else None
    )


def _training_record(folder: Path) -> dict[str, Any]:
    """The training record, with the user's `chosen` settings.

    Early records do not tell the user's settings from the recipe's, so the settings that follow the log's
    size count as left open.
    """
    record: dict[str, Any] = _json(folder, files.RECORD)
    record["answers"].setdefault("right_by_option", [])
    return record | {
        "chosen": record.get("chosen") or record["settings"] | dict.fromkeys(_FILLED_IN_BY_THE_RECIPE)
    }


def _watermarks(folder: Path) -> Watermarks:
    try:
        with np.load(BytesIO(files.stored_bytes(folder, files.WATERMARKS))) as stored:
            trained, remeasured = (LogWatermarks(WHOLE_IDS, stored[use]) for use in ("trained", "remeasured"))
            return Watermarks((trained,), (remeasured,), bool(stored["complete"]))
    except (ValueError, EOFError, LookupError, BadZipFile) as error:
        raise EdFormerError(f"{folder / files.WATERMARKS} is damaged: {error}") from None
