"""A training run, from a dataset to a model folder."""

from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import orjson
import tensorflow as tf

from edformer.model.dataset import blocks
from edformer.model.features.specification import Specification
from edformer.model.folder.contents import ModelFolder
from edformer.model.folder.files import RECORD, WATERMARKS
from edformer.model.folder.watermarks import Watermarks, read_watermarks, watermarks_of
from edformer.model.folder.weights import saved_trees
from edformer.model.network.presets import preset_named
from edformer.model.network.transformer import Inputs
from edformer.training.evaluation.record import TrainingRecord
from edformer.training.evaluation.scores import Array
from edformer.training.fit.checkpoint import Checkpoint, Progress
from edformer.training.fit.data.batches import Batches
from edformer.training.fit.data.folds import FoldInputs
from edformer.training.fit.data.split import FOLDS, SplitDataset
from edformer.training.fit.distribution import is_chief
from edformer.training.fit.growth import adapt, grow
from edformer.training.fit.loop import Loop
from edformer.training.fit.measures import Measures
from edformer.training.fit.monitor import Monitor, monitoring
from edformer.training.fit.trainer import State, Trainer, flat_weights
from edformer.training.fit.trees.fit import FoldTrees, fit_trees, ratings_only
from edformer.training.fit.trees.sample import draw_sample
from edformer.training.fit.validation import Validation
from edformer.training.fit.writing import digest, new_network, versioned, write_model
from edformer.training.settings import Recipe, RunOptions, TrainSettings

_DEFAULTS = RunOptions()
MEASURING_VERSION = 2  # a checkpoint's trees suit only figures measured in the way that they were fitted on


def fit(
    data: SplitDataset,
    out: Path,
    settings: TrainSettings,
    options: RunOptions = _DEFAULTS,
    base: ModelFolder | None = None,
    strategy: tf.distribute.Strategy | None = None,
    destination: Callable[[ModelFolder, Array], Path] | None = None,
) -> ModelFolder:
    """Trains a model, or fine-tunes `base`, and writes it to `out`.

    `destination` may choose another folder, from the model and its chances for the answers held out. The
    checkpoint then stays, so that a resumed run can still put the model in `out` at little cost.
    """
    strategy = strategy or tf.distribute.get_strategy()
    dataset, chief = data.dataset, is_chief(strategy)
    recipe = settings.recipe(data.new_events, strategy.num_replicas_in_sync, base)
    watermarks = read_watermarks(base) if base else Watermarks()
    with monitoring(options.tensorboard if chief else None) as monitor:
        measures = Measures.of(data, recipe.current_gap, base, monitor.say)
        checkpoint = Checkpoint(out, _identity(data, measures.spec, recipe, strategy, base))
        state, progress = _resume(checkpoint, monitor) if options.resume else (None, None)
        model = _untrained(out, recipe, measures)
        trees = progress.trees if progress else _trees(data, measures, recipe, base, monitor)

        inputs = FoldInputs(measures.for_network(), list(map(trees.without, range(FOLDS))))
        validation = Validation(data, inputs, recipe.batch_size)
        answers = measures.statistics.answer_sums()
        network = new_network(model, recipe.seed, recipe.mixed_precision)
        adapt(network, Inputs(**validation.sample()), answers)
        if base is not None:
            grow(network, model.vocabulary, base)
        trainer, questions = Trainer(network, strategy, recipe.seed), model.vocabulary.questions
        if state is not None:
            trainer.state = State(*state)
        tallies = np.zeros((2, recipe.epochs, len(questions)), np.float32)
        progress = progress or Progress(flat_weights(network), tallies[0], tallies[1], trees)
        monitor.say(
            f"Training {recipe.preset} ({len(progress.best):,} weights) on {data.new_events:,} events, "
            f"for up to {recipe.epochs} epochs in batches of {recipe.batch_size} windows"
        )

        batches, rest = (
            Batches(some, inputs, questions, recipe.batch_size, recipe.seed) for some in (data, data.rest())
        )
        loop = Loop(
            recipe, trainer, batches, validation, checkpoint if chief else None, options.checkpoint_seconds
        )
        monitor.scores("without the transformer", validation.scores(0.0))
        loop.run(progress, monitor)
        weights, start, trust, scores, chances, useful = loop.finish(progress, rest)
        monitor.scores(f"with {trust:.0%} of its correction from epoch {progress.best_epoch.number}", scores)
        if not useful:
            monitor.say(
                "warning: on validation, this model is no better than a constant guess. The log may be too "
                "small, or its columns misread: `edformer inspect` shows how it was understood"
            )

        model = replace(model, trust=trust, scores={"epoch": progress.best_epoch.number, **asdict(scores)})
        model = versioned(replace(model, learning=measures.learning(data, base)), weights, start)
        model = replace(model, trained=datetime.now(UTC).date())
        if chief:
            chosen = asdict(settings) | {"validation_share": data.share}
            record = TrainingRecord(asdict(recipe), progress.epochs, *_confidence(progress), answers, chosen)
            watermarks = Watermarks(
                (*watermarks.trained, watermarks_of(blocks(dataset))), complete=watermarks.complete
            )
            model = replace(model, path=destination(model, chances) if destination else out)
            write_model(model, weights, start, {RECORD: record.to_bytes(), WATERMARKS: watermarks.to_bytes()})
            if model.path == out:
                checkpoint.path.unlink(missing_ok=True)
    return model


def _untrained(out: Path, recipe: Recipe, measures: Measures) -> ModelFolder:
    return ModelFolder(
        out,
        "",
        recipe.preset,
        preset_named(recipe.preset),
        measures.spec,
        measures.features,
        {},
        measures.vocabulary(),
        measures.catalogue,
        measures.contexts(),
    )


def _trees(
    data: SplitDataset, measures: Measures, recipe: Recipe, base: ModelFolder | None, monitor: Monitor
) -> FoldTrees:
    if not recipe.trees:
        return FoldTrees(ratings := ratings_only(measures.spec), [ratings.scaled(0, 0)])
    sample = draw_sample(data, measures.for_trees(recipe.seed), recipe.seed)
    monitor.say(f"Fitting a linear model and boosted trees to {len(sample.outcomes):,} answers")
    return fit_trees(sample, measures.spec, saved_trees(base) if base else None, recipe.seed)


def _identity(
    data: SplitDataset,
    spec: Specification,
    recipe: Recipe,
    strategy: tf.distribute.Strategy,
    base: ModelFolder | None,
) -> dict[str, object]:
    dataset = data.dataset
    return {
        "the log": dataset.digest,
        "the split into blocks and validation": [int(split.trained.sum()) for split in data.splits],
        "the catalogue": digest(orjson.dumps(dataset.catalogue.to_json(), option=orjson.OPT_SORT_KEYS)),
        "the version of the features": spec.version,
        "the attributes": digest(orjson.dumps([spec.attributes, spec.groups])),
        "the way in which questions are measured": MEASURING_VERSION,
        "the number of devices": strategy.num_replicas_in_sync,
        "--from": base and base.version,
        **{f"--{name.replace('_', '-')}": value for name, value in asdict(recipe).items()},
    }


def _resume(checkpoint: Checkpoint, monitor: Monitor) -> tuple[Array, Progress] | tuple[None, None]:
    if not checkpoint.path.exists():
        monitor.say(f"There is no {checkpoint.path} to resume from, so training starts at the beginning")
        return None, None
    state, progress = checkpoint.load()
    monitor.say(f"Resuming after step {progress.step:,}")
    return state, progress


def _confidence(progress: Progress) -> tuple[Array, Array]:
    """The mean and standard deviation of each question's confidence, over the epochs that trained on it."""
    by_epoch = np.ma.array(progress.confidence / np.maximum(progress.seen, 1), mask=progress.seen == 0)
    return by_epoch.mean(0).filled(np.nan).round(5), by_epoch.std(0).filled(np.nan).round(5)
