"""Trains EdFormer with its defaults on each real log, and scores it beside other predictors."""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.accuracy.cases import CASES, Case
from benchmarks.accuracy.cost import Cost
from benchmarks.accuracy.runs import baselines, prepared, trained
from benchmarks.accuracy.table import Result, show
from edformer.training.evaluation.scores import Array


def run(case: Case, data: Path, folder: Path, seeds: list[int]) -> Result:
    outcomes, learners, costs = [], [], []
    chances: dict[str, dict[int, list[Array]]] = defaultdict(lambda: defaultdict(list))  # by seed, then fold
    for fold, datasets in enumerate(case.splits(data)):
        paths = prepared(folder / str(fold), *datasets)
        for seed in seeds:
            arrays = trained(*paths, seed)
            outcome, learner = arrays.pop("outcome"), arrays.pop("learner")
            costs.append(Cost(*arrays.pop("cost")))
            if seed == seeds[0] and not case.variant_of:
                arrays |= baselines(*paths)
                if case.test and not case.learners:
                    arrays["--no-trees"] = trained(*paths, seed, "--no-trees")["EdFormer"]
            for name, values in arrays.items():
                chances[name][seed].append(values)
        outcomes.append(outcome)
        learners.append(learner * case.folds + fold)
    joined = {name: list(map(np.concatenate, by_seed.values())) for name, by_seed in chances.items()}
    return Result(np.concatenate(outcomes), np.concatenate(learners), joined, costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the logs")
    parser.add_argument("--logs", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[0, 1, 2], metavar="N", help="for test splits"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps models and results, and reuses them")
    arguments = parser.parse_args()
    variants = {name: parent for name in arguments.logs if (parent := CASES[name].variant_of)}
    with TemporaryDirectory() as scratch:
        results = {}
        for name in dict.fromkeys([*arguments.logs, *variants.values()]):
            every = CASES[name].test or CASES[name].seeded  # as a rule, folds vary more than seeds
            seeds = arguments.seeds if every else arguments.seeds[:1]
            results[name] = run(CASES[name], arguments.data, Path(arguments.keep or scratch, name), seeds)
    show(results, variants)


if __name__ == "__main__":
    main()
