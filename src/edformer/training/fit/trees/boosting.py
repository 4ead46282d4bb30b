"""Boosts one LightGBM model for each fold, in step, until together they stop improving on their own folds."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import lightgbm
import numpy as np

from edformer.model.backends.cores import usable_cores
from edformer.model.network.lanes import DEPTH, LEAVES
from edformer.training.evaluation.scores import Array
from edformer.training.fit.trees.regression import log_loss

ROUNDS_AT_ONCE = 10
PATIENCE = 3  # boosting stops after this many times ROUNDS_AT_ONCE rounds with no gain
SETTINGS = {
    "objective": "binary",
    "metric": "none",
    "max_depth": DEPTH,
    "num_leaves": 40,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.25,
    "lambda_l2": 100,
    "max_bin": 63,
    "use_missing": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,  # the folds run side by side. OpenMP's threads would spin on a machine that is busy.
    "verbose": -1,
}


def binned(tokens: Array, outcomes: Array) -> lightgbm.Dataset:
    """The rows in LightGBM's bins. The result keeps no reference to `tokens`, which may be overwritten."""
    return lightgbm.Dataset(tokens, outcomes, params=SETTINGS).construct()


class _Fold:
    def __init__(self, rows: lightgbm.Dataset, own: Array, start: Array, settings: dict[str, Any]) -> None:
        others, self._own = (rows.subset(np.flatnonzero(side).tolist()).construct() for side in (~own, own))
        others.set_init_score(start[~own])
        self._own.set_init_score(start[own])
        self.booster = lightgbm.Booster(settings, others).add_valid(self._own, "own")
        self.logits = start[own]

    def grow(self) -> None:
        def note(chances: Array, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            self.logits = np.log(chances) - np.log1p(-chances)
            return "", 0.0, False

        self.booster.reset_parameter({"verbose": -1})  # each thread has its own level, and logs to stdout
        for _ in range(ROUNDS_AT_ONCE):
            self.booster.update()
        self.booster.eval_valid(note)  # the one way to read the logits that LightGBM has already computed


def boost(
    rows: lightgbm.Dataset, folds: Sequence[Array], starts: Sequence[Array], most_trees: int, seed: int
) -> tuple[list[tuple[Array, Array, Array]], Array]:
    """Boosts a model for each fold, without that fold's rows, from the fold's own starting logits.

    Gives each model's arrays, as `Trees` has them, and what they add to the logit of each row left out.
    """
    rate = min(max(math.sqrt(rows.num_data()) / 4000, 0.05), 0.1)  # a large log needs longer steps to finish
    models = [
        _Fold(rows, own, start, SETTINGS | {"learning_rate": rate, "seed": (seed + number) % 2**31})
        for number, (own, start) in enumerate(zip(folds, starts, strict=True))
    ]

    def logits() -> Array:
        whole = np.empty(rows.num_data())
        for own, model in zip(folds, models, strict=True):
            whole[own] = model.logits
        return whole

    outcomes, first = np.asarray(rows.get_label()), logits()
    best, best_rounds, rounds = first, 0, 0
    if not any(map(rows.feature_num_bin, range(rows.num_feature()))):
        most_trees = 0  # the log is too small for any split
    with ThreadPoolExecutor(usable_cores()) as pool:
        while (
            rounds < best_rounds + PATIENCE * ROUNDS_AT_ONCE
            and (rounds + ROUNDS_AT_ONCE) * len(folds) <= most_trees
        ):
            list(pool.map(_Fold.grow, models))
            rounds += ROUNDS_AT_ONCE
            if log_loss(outcomes, latest := logits()) < log_loss(outcomes, best):
                best, best_rounds = latest, rounds
    return [completed(model.booster, best_rounds) for model in models], best - first


def completed(booster: lightgbm.Booster, rounds: int) -> tuple[Array, Array, Array]:
    """The first `rounds` trees as `Trees` holds them. A leaf above full depth fills all leaves under it."""
    trees = booster.dump_model(rounds)["tree_info"] if rounds else []
    columns = np.zeros((len(trees), LEAVES), np.int32)
    thresholds, leaves = np.zeros((2, len(trees), LEAVES))
    waiting = [(number, 1, tree["tree_structure"]) for number, tree in enumerate(trees)]
    while waiting:
        tree, place, node = waiting.pop()
        if "leaf_value" in node:
            below = DEPTH + 1 - place.bit_length()
            leaves[tree, (place << below) - LEAVES : (place + 1 << below) - LEAVES] = node["leaf_value"]
        else:
            columns[tree, place], thresholds[tree, place] = node["split_feature"], node["threshold"]
            waiting += [(tree, 2 * place, node["left_child"]), (tree, 2 * place + 1, node["right_child"])]
    # Rounded down, a threshold parts float32 values exactly as it did in float64.
    rounded = thresholds.astype(np.float32)
    rounded = np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return columns, rounded, leaves.astype(np.float32)
