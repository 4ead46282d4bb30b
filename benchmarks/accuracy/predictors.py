"""Each predictor's chances for the answers of a test log, in the log's order.

The baselines get every input that EdFormer gets, from the same scan and measured out of fold in the same
way. So they keep the same rule on containers, and what differs is the model alone.
"""

from pathlib import Path

import lightgbm
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edformer.model.blocks import joined, learner_of_events
from edformer.model.dataset import blocks
from edformer.model.events import answered
from edformer.model.features.featuriser import Featuriser
from edformer.model.folder.contents import read_folder
from edformer.model.folder.weights import saved_trees
from edformer.model.network.trees import numbers
from edformer.training.datasets.layouts.catalogues import completed
from edformer.training.datasets.source import open_log
from edformer.training.evaluation.evaluate import Evaluator
from edformer.training.evaluation.histories import Histories
from edformer.training.evaluation.scores import Array, sigmoid
from edformer.training.fit.data.split import split_learners
from edformer.training.fit.measures import Measures
from edformer.training.fit.trees.fit import ORDERED_IDS
from edformer.training.fit.trees.sample import draw_sample
from edformer.training.retraining.additions import with_new_questions

LIGHTGBM = {
    "objective": "binary",
    "learning_rate": 0.04,
    "num_leaves": 31,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "verbose": -1,
}


def edformer(model: Path, test: Path) -> dict[str, Array]:
    folder, dataset = read_folder(model), open_log(test)
    log = joined(list(blocks(dataset)))
    histories, scores = Evaluator(with_new_questions(folder, dataset.catalogue)).predict(log)
    scored = answered(log.events)
    return {
        "outcome": log.events["outcome"][scored],
        "learner": learner_of_events(log.offsets)[scored],
        "EdFormer": scores[scored, 0],
        "without the transformer": sigmoid(saved_trees(folder).logits(folder.spec, histories.tokens[scored])),
    }


def baselines(train: Path, test: Path) -> dict[str, Array]:
    data, tested = split_learners(open_log(train)), open_log(test)
    measures = Measures.of(data, current_gap=not data.dataset.times_mark_answers)
    spec, sample = measures.spec, draw_sample(data, measures.for_trees(0), 0)
    catalogue = completed(measures.catalogue, tested.catalogue)
    featuriser = Featuriser(spec, measures.vocabulary(), catalogue, measures.features, measures.contexts())
    histories = Histories.of_log(joined(list(blocks(tested))), featuriser)
    tokens = histories.tokens[answered(histories.events)]

    linear = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, solver="newton-cholesky", tol=1e-3))
    linear.fit(numbers(spec, sample.tokens), sample.outcomes)
    columns = [
        at for at, one in enumerate(spec.columns) if one.kind in ("count", "ratio") or one.name in ORDERED_IDS
    ]
    boosted = _boosted(sample.tokens[:, columns], sample.outcomes, sample.folds == 0)
    return {
        "LightGBM": boosted.predict(tokens[:, columns]),
        "logistic regression": linear.predict_proba(numbers(spec, tokens))[:, 1],
        "Elo": sigmoid(tokens[:, spec.index("elo")]),
    }


def _boosted(inputs: Array, outcomes: Array, held_out: Array) -> lightgbm.Booster:
    """A tenth of the learners choose the number of rounds, and then it is fitted again on all."""
    rows = lightgbm.Dataset(inputs, outcomes, params=LIGHTGBM).construct()
    some, others = (rows.subset(np.flatnonzero(side).tolist()) for side in (~held_out, held_out))
    stop = lightgbm.early_stopping(100, verbose=False)
    return lightgbm.train(
        LIGHTGBM, rows, lightgbm.train(LIGHTGBM, some, 2000, [others], callbacks=[stop]).best_iteration
    )
