"""Trains and scores in other processes, and keeps each result so that a later run can reuse it."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.accuracy import predictors
from benchmarks.accuracy.cases import write
from benchmarks.accuracy.cost import measure_training
from edformer.model.dataset import Dataset
from edformer.training.datasets.files import replacing
from edformer.training.evaluation.scores import Array

Arrays = dict[str, Array]


def prepared(folder: Path, train: Dataset, test: Dataset) -> tuple[Path, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    write(train, folder / "train.h5")
    write(test, folder / "test.h5")
    return folder / "train.h5", folder / "test.h5"


def trained(train: Path, test: Path, seed: int, *flags: str) -> Arrays:
    name = f"{seed}{''.join(flags)}"

    def make() -> Arrays:
        cost = measure_training(
            train, "--out", model := train.with_name(f"model-{name}"), "--seed", seed, *flags
        )
        return {**_apart(predictors.edformer, model, test), "cost": np.array(cost)}

    return _kept(train.with_name(f"seed-{name}.npz"), make)


def baselines(train: Path, test: Path) -> Arrays:
    return _kept(train.with_name("baselines.npz"), lambda: _apart(predictors.baselines, train, test))


def _kept(path: Path, make: Callable[[], Arrays]) -> Arrays:
    if not path.exists():
        arrays = make()
        with replacing(path) as temporary:
            np.savez(temporary, allow_pickle=False, **arrays)
    with np.load(path) as stored:
        return dict(stored)


def _apart(function: Callable[..., Arrays], *paths: Path) -> Arrays:
    """In a process of its own, so that this one stays light enough to measure training's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *paths).result()
