"""The model folder: a SavedModel and the figures that go with it. Reading one needs no TensorFlow."""

from dataclasses import asdict, dataclass, field, replace
from datetime import date
from enum import StrEnum
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from edformer.errors import EdFormerError, NewerFormat
from edformer.model.attributes import MOST_GROUPS
from edformer.model.catalogue import Catalogue, Content
from edformer.model.features.contexts import CONTEXT, NO_CONTEXTS, Contexts
from edformer.model.features.featuriser import FeatureSettings, Featuriser
from edformer.model.features.inputs import WINDOWS
from edformer.model.features.own_inputs import specification
from edformer.model.features.specification import Specification
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.folder.files import (
    CATALOGUE,
    CONFIG,
    CONTEXTS,
    FORMAT_VERSION,
    VOCABULARY,
    damaged,
    read_file,
    read_json,
)
from edformer.model.network.presets import Preset
from edformer.model.skills.learning import Learning


class Export(StrEnum):
    """The kind of SavedModel in a folder. Only training writes one, so it can be older than the folder."""

    CURRENT = "current"
    NOT_FOR_A_GPU = "not for a GPU"  # it has an int32 variable
    ONLY_ITSELF = "only itself"  # its network is not `Network`, so nothing but the SavedModel can run it


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    version: str  # names this model in replies
    preset_name: str
    preset: Preset
    spec: Specification
    features: FeatureSettings
    scores: dict[str, Any]  # on validation data
    vocabulary: Vocabulary
    catalogue: Catalogue
    contexts: Contexts = field(default_factory=NO_CONTEXTS.copy, compare=False)
    trust: float = 1.0  # the share of the transformer's correction that the SavedModel adds to the trees
    export: Export = Export.CURRENT
    learning: Learning = field(default_factory=Learning)
    trained: date | None = None  # in UTC

    def featuriser(self) -> Featuriser:
        return Featuriser(self.spec, self.vocabulary, self.catalogue, self.features, self.contexts)

    def whole_catalogue(self) -> Catalogue:
        """The catalogue, with a blank entry for each question that was only in the training log."""
        listed = self.catalogue.questions
        unlisted = {id_: Content() for id_ in self.vocabulary.questions if id_ not in listed}
        return replace(self.catalogue, questions=listed | unlisted)

    def files(self) -> dict[str, bytes]:
        """The content of the files that `read_folder` reads."""
        config = {
            "format_version": FORMAT_VERSION,
            "version": self.version,
            "preset": self.preset_name,
            "network": asdict(self.preset),
            "trust": self.trust,
            "export": self.export,
            "features": asdict(self.features),
            "scores": self.scores,
            "learning": self.learning.to_json(),
            "trained": self.trained,
            "inputs": asdict(self.spec),
        }
        np.save(contexts := BytesIO(), self.contexts)
        return {
            CONTEXTS: contexts.getvalue(),
            VOCABULARY: orjson.dumps(self.vocabulary.to_json()),
            CATALOGUE: orjson.dumps(self.catalogue.to_json()),
            CONFIG: orjson.dumps(config, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY),
        }


def read_folder(path: Path) -> ModelFolder:
    config = read_json(path, CONFIG)
    try:
        return ModelFolder(
            path,
            config["version"],
            config["preset"],
            Preset(**config["network"]),
            _specification(config, path),
            FeatureSettings(**config["features"]),
            config["scores"],
            Vocabulary.from_json(read_json(path, VOCABULARY)),
            Catalogue.from_json(read_json(path, CATALOGUE)),
            _contexts(path),
            config["trust"],
            Export(config["export"]),
            Learning.from_json(config.get("learning", {})),
            date.fromisoformat(config["trained"]) if config.get("trained") else None,
        )
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise damaged(path, error) from None


def _contexts(path: Path) -> Contexts:
    try:
        contexts: Contexts = np.load(BytesIO(read_file(path, CONTEXTS)))
    except (ValueError, EOFError) as error:
        raise EdFormerError(f"{path / CONTEXTS} is damaged: {error}") from None
    if (contexts.dtype, contexts.ndim) != (CONTEXT, 1):
        raise EdFormerError(f"{path / CONTEXTS} is damaged: it holds no contexts")
    return contexts


def _specification(config: dict[str, Any], path: Path) -> Specification:
    version = config["inputs"]["version"]
    if version > max(WINDOWS):
        raise NewerFormat(f"the input specification of the model in {path}", version, max(WINDOWS))
    spec = Specification.from_json(config["inputs"])
    fits = replace(specification(version, spec.attributes, spec.groups), window=spec.window) == spec
    fits &= all(len(one.slots) == len(one.means) == len(one.deviations) for one in spec.attributes)
    if not (fits and len(spec.groups) <= MOST_GROUPS and 0 < spec.window.stride <= spec.window.length):
        raise EdFormerError(
            f"{path / CONFIG} is damaged: its inputs are not those of specification {version}"
        )
    return spec
