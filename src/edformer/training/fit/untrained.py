"""A model from a catalogue alone. It predicts by the ratings that every token carries."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from edformer.model.catalogue import Catalogue
from edformer.model.difficulty import USUAL_EASINESS
from edformer.model.features.featuriser import FeatureSettings
from edformer.model.features.own_inputs import specification
from edformer.model.folder.contents import ModelFolder
from edformer.model.folder.files import WATERMARKS
from edformer.model.folder.watermarks import Watermarks
from edformer.model.network.presets import DEFAULT_PRESET, PRESETS
from edformer.training.fit.items.statistics import EMPTY
from edformer.training.fit.trainer import flat_weights
from edformer.training.fit.trees.fit import ratings_only
from edformer.training.fit.writing import new_network, versioned, write_model


def write_untrained(out: Path, catalogue: Catalogue, easiness: Mapping[str, float]) -> ModelFolder:
    """`easiness` has the authors' estimates for some questions, in logits. The others get their mean."""
    contents, spec = catalogue.questions.values(), specification()
    parts = Counter(content.part for content in contents if content.part)
    level = fmean(easiness.values()) if easiness else USUAL_EASINESS
    vocabulary = replace(
        EMPTY,
        parts=[part for part, _ in parts.most_common()],
        tags=(tags := sorted({tag for content in contents for tag in content.tags})),
        options=1 + max(-1 if one.correct_option is None else one.correct_option for one in contents),
        default_easiness=level,
        part_effects=[0.0] * len(parts),
        tag_effects=[0.0] * len(tags),
        authored={id_: round(value - level, 5) for id_, value in easiness.items()},
    )
    no_signals = FeatureSettings(True, False, False, False, False, False)
    model = ModelFolder(
        out, "", DEFAULT_PRESET, PRESETS[DEFAULT_PRESET], spec, no_signals, {}, vocabulary, catalogue, trust=0
    )
    weights, ratings = flat_weights(new_network(model)), ratings_only(spec)
    model = versioned(model, weights, ratings)
    write_model(model, weights, ratings, {WATERMARKS: Watermarks().to_bytes()})
    return model
