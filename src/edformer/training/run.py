"""A training run, from a dataset to a model folder."""

from dataclasses import asdict, replace
from hashlib import blake2b
from pathlib import Path

import keras
import numpy as np
import orjson
import tensorflow as tf

from edformer.errors import EdFormerError
from edformer.evaluation.answers import sum_answers
from edformer.evaluation.record import TrainingRecord
from edformer.evaluation.scores import Array
from edformer.features.featuriser import FeatureSettings, Featuriser
from edformer.features.inputs import specification
from edformer.features.specification import Specification
from edformer.model.destination import replacing_folder
from edformer.model.export import export
from edformer.model.folder import RECORD, SAVED_MODEL, ModelFolder
from edformer.model.network import Network
from edformer.model.presets import preset_named
from edformer.training.checkpoint import Checkpoint, Progress
from edformer.training.data.batches import Batches
from edformer.training.data.split import FOLDS, SplitDataset
from edformer.training.distribution import is_chief
from edformer.training.growth import grow
from edformer.training.items.statistics import EMPTY, item_statistics
from edformer.training.loop import Loop
from edformer.training.monitor import Monitor, monitoring
from edformer.training.settings import Recipe, RunOptions, TrainSettings
from edformer.training.trainer import State, Trainer, flat_weights, set_flat_weights
from edformer.training.validation import Validation

_DEFAULTS = RunOptions()


def train(
    data: SplitDataset,
    out: Path,
    settings: TrainSettings,
    options: RunOptions = _DEFAULTS,
    base: ModelFolder | None = None,
    strategy: tf.distribute.Strategy | None = None,
) -> ModelFolder:
    """Trains a model, or fine-tunes `base`, and writes it to `out`."""
    strategy = strategy or tf.distribute.get_strategy()
    dataset, chief = data.dataset, is_chief(strategy)
    recipe = settings.recipe(dataset.event_count, strategy.num_replicas_in_sync, base)
    statistics = item_statistics(data, base.vocabulary if base else EMPTY)
    chosen_options = statistics.chosen_options or (base is not None and base.features.chosen_options)
    features = FeatureSettings(recipe.current_gap, chosen_options)
    spec = base.spec if base else specification()
    model = ModelFolder(
        out,
        "",
        recipe.preset,
        preset_named(recipe.preset),
        spec,
        features,
        {},
        statistics.vocabulary,
        dataset.catalogue,
    )
    featurisers = [
        Featuriser(spec, statistics.without(fold), model.catalogue, features) for fold in range(FOLDS + 1)
    ]
    checkpoint = Checkpoint(out, _identity(data, recipe, spec, strategy, base))

    network = _network(model, recipe.seed, recipe.mixed_precision)
    if base is not None:
        grow(network, model.vocabulary, base)
    trainer = Trainer(network, strategy, recipe.seed)
    progress = Progress(
        flat_weights(network), *np.zeros((2, recipe.epochs, len(model.vocabulary.questions)), np.float32)
    )
    with monitoring(options.tensorboard if chief else None) as monitor:
        monitor.say(
            f"Training {recipe.preset} ({len(progress.best):,} weights) on {dataset.event_count:,} events, "
            f"for up to {recipe.epochs} epochs in batches of {recipe.batch_size} windows"
        )
        if options.resume:
            progress = _resume(checkpoint, trainer, monitor) or progress
        batches = Batches(data, featurisers, recipe.batch_size, recipe.seed)
        validation = Validation(data, featurisers)
        loop = Loop(
            recipe,
            spec,
            trainer,
            batches,
            validation,
            checkpoint if chief else None,
            options.checkpoint_seconds,
        )
        loop.run(progress, monitor)

        best = progress.best_epoch
        model = replace(model, scores={"epoch": best.number, **asdict(best.validation)})
        model = replace(model, version=_digest(progress.best.tobytes(), *model.json_files().values()))
        if chief:
            answers = sum_answers(dataset, model.vocabulary)
            record = TrainingRecord(asdict(recipe), progress.epochs, *_confidence(progress), answers)
            _write(model, progress.best, record)
            checkpoint.path.unlink(missing_ok=True)
            monitor.say(f"Wrote model {model.version}, with the weights of epoch {best.number}, to {out}")
    return model


def _network(model: ModelFolder, seed: int = 0, mixed_precision: bool = False) -> Network:
    # Keras numbers layers through a process, and their names decide the order of some sums in the graph.
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(seed)
    earlier = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed_precision else "float32")
    try:
        return Network(model.preset, model.spec, model.vocabulary)
    finally:
        keras.config.set_dtype_policy(earlier)


def _identity(
    data: SplitDataset,
    recipe: Recipe,
    spec: Specification,
    strategy: tf.distribute.Strategy,
    base: ModelFolder | None,
) -> dict[str, object]:
    dataset = data.dataset
    return {
        "the log": dataset.digest,
        "the split into blocks and validation": [int(split.trained.sum()) for split in data.splits],
        "the catalogue": _digest(orjson.dumps(dataset.catalogue.to_json(), option=orjson.OPT_SORT_KEYS)),
        "the version of the features": spec.version,
        "the number of devices": strategy.num_replicas_in_sync,
        "--from": base and base.version,
        **{f"--{name.replace('_', '-')}": value for name, value in asdict(recipe).items()},
    }


def _digest(*parts: bytes) -> str:
    return blake2b(b"".join(parts), digest_size=6).hexdigest()


def _resume(checkpoint: Checkpoint, trainer: Trainer, monitor: Monitor) -> Progress | None:
    if not checkpoint.path.exists():
        monitor.say(f"There is no {checkpoint.path} to resume from, so training starts at the beginning")
        return None
    state, progress = checkpoint.load()
    trainer.state = State(*state)
    monitor.say(f"Resuming after step {progress.step:,}")
    return progress


def _confidence(progress: Progress) -> tuple[Array, Array]:
    """Each question's mean and standard deviation, over the epochs that trained on it."""
    by_epoch = np.ma.array(progress.confidence / np.maximum(progress.seen, 1), mask=progress.seen == 0)
    return by_epoch.mean(0).filled(np.nan).round(5), by_epoch.std(0).filled(np.nan).round(5)


def _write(model: ModelFolder, weights: Array, record: TrainingRecord) -> None:
    network = _network(model)
    set_flat_weights(network, weights)
    with replacing_folder(model.path) as folder:
        try:
            export(network, folder / SAVED_MODEL)
        except tf.errors.OpError as error:
            raise EdFormerError(f"{model.path} cannot be written: {error.message}") from error
        for name, content in {**model.json_files(), RECORD: record.to_bytes()}.items():
            (folder / name).write_bytes(content)
