"""Trains a model's successor on learners' histories, and puts it in place if it is better."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edformer.model.attributes import Roles
from edformer.model.backends.tensorflow.start import load_tensorflow
from edformer.model.blocks import beginnings, from_places
from edformer.model.dataset import Dataset, blocks
from edformer.model.edits import Edits
from edformer.model.events import Log
from edformer.model.folder.contents import ModelFolder
from edformer.model.folder.destination import taking_turns
from edformer.model.folder.revision import read_again, write_revision
from edformer.model.folder.watermarks import read_watermarks
from edformer.training.datasets.attribute_survey import AttributeSurvey
from edformer.training.datasets.notes import Warn
from edformer.training.datasets.spool import spooled
from edformer.training.evaluation.comparison import Comparison, check_enough, compare
from edformer.training.evaluation.evaluate import Evaluator
from edformer.training.evaluation.record import read_record
from edformer.training.evaluation.scores import Array
from edformer.training.fit.data.split import split_learners
from edformer.training.retraining.difficulty import remeasured
from edformer.training.retraining.recent import recent_starts
from edformer.training.settings import Devices, TrainSettings


@dataclass(frozen=True)
class Decision:
    replaced: bool
    reason: str
    version: str  # of the model that is now in the folder
    events: int  # how many events the new model was trained on
    comparison: Comparison

    def to_json(self) -> dict[str, Any]:
        decided = {"replaced": self.replaced, "reason": self.reason, "model_version": self.version}
        return decided | {"trained_events": self.events} | self.comparison.to_json()


def retrain(
    model: ModelFolder,
    histories: Dataset,
    chosen: Mapping[str, Any],
    devices: Devices,
    warn: Warn,
    edits: Edits,
    roles: Roles | None = None,
) -> Decision:
    """Retrains `model` on `histories`. `chosen` and `roles` override what it was trained with."""

    def edited(folder: ModelFolder) -> ModelFolder:
        return replace(folder, catalogue=edits.applied(folder.catalogue, folder.vocabulary.questions))

    model = edited(model)
    settings, watermarks = TrainSettings(**own_settings(model) | dict(chosen)), read_watermarks(model)
    starts = recent_starts(histories, watermarks.trained)

    def recent() -> Iterator[tuple[Log, Array]]:
        return ((log, from_places(log, own)) for log, own in zip(blocks(histories), starts, strict=True))

    check_enough(
        recent(),
        "are recent, and new to the model",
        "At most half of the new answers count as recent. The model stays: retrain when more have come",
    )
    if not watermarks.complete:
        warn(
            "the model does not record all that it was trained on. If that had recent answers, it is favoured"
        )
    earlier = map(beginnings, blocks(histories), starts)
    catalogue, survey = model.whole_catalogue(), AttributeSurvey()
    with (
        spooled(map(survey.add, earlier), catalogue) as past,
        TemporaryDirectory(prefix="edformer-") as scratch,
    ):
        held = survey.names.union(*(content.attributes or () for content in catalogue.questions.values()))
        own = {name: role for name, role in model.spec.roles.items() if name in held}
        own |= {one.name: "surely-before" for one in model.spec.attributes if one.vouched and one.name in own}
        past = replace(past, roles={**own, **(roles or {})}, pass_mark=model.features.pass_mark)
        data = split_learners(past, settings.validation_share)
        load_tensorflow(training=True)
        from edformer.training.fit.distribution import strategy_for
        from edformer.training.fit.run import fit

        new = fit(data, Path(scratch, "model"), settings, strategy=strategy_for(devices))
        new = replace(new, vocabulary=replace(new.vocabulary, authored=model.vocabulary.authored))
        old = model
        if model.vocabulary.remeasured:  # judge the old model as it would be without the recent answers
            old = replace(model, vocabulary=remeasured(model, past, watermarks.trained).vocabulary)
        comparison = compare(Evaluator(old), Evaluator(new), recent())
        replaced, reason = decide(comparison)
        if replaced:
            with taking_turns(model.path):
                model = write_revision(
                    replace(new, catalogue=edited(read_again(model)).whole_catalogue()), model.path
                )
            comparison = replace(comparison, versions=(old.version, model.version))
    return Decision(replaced, reason, model.version, past.event_count, comparison)


def decide(comparison: Comparison) -> tuple[bool, str]:
    """Whether the new model takes over, and why. It must be better, or small losses would add up weekly."""
    if comparison.verdict == "worse":
        return False, "the new one is worse on recent answers"
    if comparison.verdict == "better" and comparison.log_loss.estimate < 0:
        return True, "the new one is better on recent answers"
    return False, "the new one is not clearly better on recent answers"


def own_settings(model: ModelFolder) -> dict[str, Any]:
    """The settings chosen for the model's training. The recipe's defaults are left open, as logs grow."""
    own = {"preset": model.preset_name, "current_gap": model.features.current_gap}
    return read_record(model).chosen | own if model.scores else own
