"""Trains logistic regression and LightGBM beside EdFormer, and scores all three on a test log.

The two get every history feature that EdFormer gets, from the same scan and the same out-of-fold
easiness. So they keep the same rule on containers, and what differs is the learner alone. They hold the
whole training log in memory.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edformer.evaluation.evaluate import Evaluator, evaluate
from edformer.evaluation.histories import Histories
from edformer.evaluation.scores import Array, Scores, score
from edformer.events import answered
from edformer.features.featuriser import FeatureSettings, Featuriser
from edformer.features.inputs import specification
from edformer.inference.tensorflow.start import load_tensorflow
from edformer.logs.dataset import Dataset, blocks
from edformer.logs.source import open_log
from edformer.model.folder import read_folder
from edformer.training.data.split import HELD_OUT, SplitDataset, split_learners
from edformer.training.items.statistics import item_statistics
from edformer.training.settings import TrainSettings

SPEC = specification()


@dataclass(frozen=True)
class Table:
    tokens: Array
    outcomes: Array

    @classmethod
    def of(cls, histories: Histories, rows: Array, featuriser: Featuriser) -> "Table":
        rows = rows & answered(histories.events)
        return cls(featuriser.tag_sets.listed(histories.tokens[rows]), histories.events["outcome"][rows])


def tables(data: SplitDataset, test: Dataset, current_gap: bool = True) -> tuple[Table, Table, Table]:
    """The rows to train on, to validate on and to score."""
    statistics = item_statistics(data)
    catalogue, features = data.dataset.catalogue, FeatureSettings(current_gap, statistics.chosen_options)
    by_fold = [
        Featuriser(SPEC, statistics.without(fold), catalogue, features) for fold in range(HELD_OUT + 1)
    ]
    final = Featuriser(SPEC, statistics.vocabulary, catalogue, features)
    own = Histories.of(
        [(log.history(i), by_fold[fold]) for log, split in data for i, fold in enumerate(split.folds)]
    )
    held_out = np.concatenate([split.event_folds(log) == HELD_OUT for log, split in data])
    tested = Histories.of([(log.history(i), final) for log in blocks(test) for i in range(len(log.learners))])
    return (
        Table.of(own, ~held_out, final),
        Table.of(own, held_out, final),
        Table.of(tested, np.array(True), final),
    )


def logistic_regression(training: Table, _: Table, test: Table) -> Array:
    def numbers(table: Table) -> Array:
        counts, ratios, _ = SPEC.split(table.tokens)
        return np.hstack([np.log1p(counts), ratios])

    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300))
    return model.fit(numbers(training), training.outcomes).predict_proba(numbers(test))[:, 1]


def boosted_trees(training: Table, validation: Table, test: Table) -> Array:
    # A question's id, beside its out-of-fold easiness, would let trees work out the fold's labels.
    columns = [place for place, column in enumerate(SPEC.columns) if not column.name.endswith("content")]
    categories = [
        number for number, place in enumerate(columns) if SPEC.columns[place].kind in ("id", "tags")
    ]
    rows = lightgbm.Dataset(training.tokens[:, columns], training.outcomes, categorical_feature=categories)
    checked = rows.create_valid(validation.tokens[:, columns], validation.outcomes)
    settings = {
        "objective": "binary",
        "learning_rate": 0.05,
        "num_leaves": 63,
        "min_data_in_leaf": 200,
        "feature_fraction": 0.4,
        "lambda_l2": 10,
        "cat_smooth": 100,
        "verbose": -1,
    }
    model = lightgbm.train(
        settings, rows, 2000, [checked], callbacks=[lightgbm.early_stopping(40, verbose=False)]
    )
    return model.predict(test.tokens[:, columns])


def show(name: str, scores: Scores, seconds: float | None) -> None:
    auc = "n/a" if scores.auc is None else f"{scores.auc:.4f}"
    took = "" if seconds is None else f"{seconds:.0f} s"
    print(f"| {name} | {auc} | {scores.log_loss:.4f} | {scores.calibration_error:.4f} | {took} |", flush=True)


def log_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("train", type=Path, help="a log; run `edformer prepare` on one that needs flags")
    parser.add_argument("--questions", type=Path)
    parser.add_argument("--lectures", type=Path)
    return parser


def main() -> None:
    parser = log_arguments(__doc__)
    parser.add_argument("test", type=Path)
    parser.add_argument("--model", type=Path, help="a model of the same log, to save training one")
    arguments = parser.parse_args()
    data = split_learners(open_log(arguments.train, arguments.questions, arguments.lectures))
    test = open_log(arguments.test, known=data.dataset.catalogue)
    folder = read_folder(arguments.model) if arguments.model else None

    print("| | AUC | log loss | calibration error | time |\n|---|---|---|---|---|")
    rows = tables(data, test, folder is None or folder.features.current_gap)
    for name, predict in [("logistic regression", logistic_regression), ("LightGBM", boosted_trees)]:
        start = time.monotonic()
        show(name, score(rows[-1].outcomes, predict(*rows)), time.monotonic() - start)
    del rows

    load_tensorflow(training=True)
    from edformer.training.run import train

    with TemporaryDirectory() as scratch:
        start = time.monotonic()
        model = folder or train(data, Path(scratch, "model"), TrainSettings())
        show(
            "EdFormer", evaluate(Evaluator(model), test).scores, None if folder else time.monotonic() - start
        )


if __name__ == "__main__":
    main()
