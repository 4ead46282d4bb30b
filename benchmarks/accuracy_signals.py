"""What times, lectures, chosen options and masked pre-training each add, by cross-validation over learners.

Every variant is scored on the same answers, so a difference is paired. Its standard error comes from a
bootstrap of learners, and leaves out the noise between seeds.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.baselines import log_arguments
from edformer.evaluation.evaluate import Evaluator
from edformer.evaluation.scores import Array, score
from edformer.events import NO_TIME, QUESTION, UNKNOWN, Events, Log, answered
from edformer.inference.tensorflow.start import load_tensorflow
from edformer.logs.dataset import Dataset, LoadedDataset, blocks
from edformer.logs.source import open_log
from edformer.training.data.split import split_learners
from edformer.training.settings import TrainSettings


def blanked(**fields: float) -> Callable[[Events], Events]:
    def change(events: Events) -> Events:
        events = events.copy()
        for name, value in fields.items():
            events[name] = value
        return events

    return change


VARIANTS = {
    "everything": blanked(),
    "no-times": blanked(time=NO_TIME, prior_elapsed=np.nan),
    "no-current-gap": blanked(),
    "no-options": blanked(option=UNKNOWN),
    "no-lectures": lambda events: events[events["kind"] == QUESTION],
    "pre-trained": blanked(),
}


def log_of(histories: dict[str, Events], names: dict[int, str]) -> Log:
    offsets = np.cumsum([0, *map(len, histories.values())])
    return Log(list(histories), offsets, np.concatenate(list(histories.values())), names)


def cross_validate(
    dataset: Dataset, variant: str, folds: int, settings: TrainSettings
) -> list[tuple[Array, Array]]:
    """Each learner's outcomes, and their predictions by a model that was trained on the other folds."""
    from benchmarks.accuracy_pretraining import pretrained
    from edformer.training.run import train

    names = {code: name for log in blocks(dataset) for code, name in log.names.items()}
    histories = [
        (learner, VARIANTS[variant](log.history(number)))
        for log in blocks(dataset)
        for number, learner in enumerate(log.learners)
        if answered(log.history(number)).any()
    ]
    histories.sort(key=lambda pair: answered(pair[1]).sum())  # dealt in this order, folds are of one size
    results = []
    for fold in range(folds):
        test = log_of(dict(histories[fold::folds]), names)
        rest = log_of(dict(pair for number, pair in enumerate(histories) if number % folds != fold), names)
        data = split_learners(LoadedDataset(rest, dataset.catalogue, variant))
        recipe = replace(settings.recipe(len(rest.events)), current_gap=variant != "no-current-gap")
        with TemporaryDirectory() as scratch:
            base = pretrained(data, recipe, Path(scratch, "base")) if variant == "pre-trained" else None
            model = train(data, Path(scratch, "model"), recipe, base=base)
            predictions = Evaluator(model).predict(test)[1][:, 0]
        for events, own in zip(
            *(np.split(whole, test.offsets[1:-1]) for whole in (test.events, predictions)), strict=True
        ):
            results.append((events["outcome"][answered(events)], own[answered(events)]))
    return results


def aucs(results: list[tuple[Array, Array]]) -> Array:
    """Of all learners, then of each of a fixed set of resamples."""
    count = len(results)
    draws = [np.arange(count), *np.random.default_rng(0).integers(count, size=(50, count))]
    return np.array([score(*np.hstack([results[learner] for learner in draw])).auc for draw in draws])


def main() -> None:
    parser = log_arguments(__doc__)
    parser.add_argument("--variants", nargs="+", choices=list(VARIANTS)[1:], required=True)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--preset")
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    dataset = open_log(arguments.train, arguments.questions, arguments.lectures)
    settings = TrainSettings(arguments.preset, arguments.epochs)
    load_tensorflow(training=True)

    print("| | AUC | change | its standard error | log loss |\n|---|---|---|---|---|")
    found = {}
    for variant in ["everything", *arguments.variants]:
        results = cross_validate(dataset, variant, arguments.folds, settings)
        auc = found[variant] = aucs(results)
        change, loss = auc - found["everything"], score(*np.hstack(results)).log_loss
        print(
            f"| {variant} | {auc[0]:.4f} | {change[0]:+.4f} | {change[1:].std():.4f} | {loss:.4f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
