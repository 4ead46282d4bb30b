"""What questions gain by learning their difficulty while they are served.

A model is trained on some learners. All the others then answer through the service in the order of their
times, once with that learning and once without. Each prediction is made before its own outcome is known.
"""

import argparse
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.cases import CASES, drawn, write
from benchmarks.tutor.models import trained
from edformer.client.replay import outcomes_of, rows_of
from edformer.model.blocks import chosen_events, digest_of, joined, learner_of_events, learner_range
from edformer.model.dataset import LoadedDataset, blocks
from edformer.model.events import Log, answered
from edformer.model.folder.contents import read_folder
from edformer.model.ids import code_of
from edformer.service.engine.engine import Engine
from edformer.service.engine.live import Live
from edformer.service.engine.model import Model
from edformer.service.operations.learners import Operations
from edformer.service.schemas.requests import EventsRequest
from edformer.service.settings import DEFAULTS, Settings
from edformer.state.exporting import excerpts
from edformer.state.stores.urls import open_store
from edformer.training.evaluation.evaluate import Evaluator
from edformer.training.evaluation.scores import Array, auc_influence, margin

AT_ONCE = 500  # the most events in a request


class Trial(NamedTuple):
    log: str
    learners: int | None = None  # train on only so many, and serve the other training learners too
    hidden: float = 0.0  # the share of the questions that training never sees, and that alone are scored
    seconds: float = DEFAULTS.remeasure_seconds  # between publications; a log of months is too slow with 60


TRIALS = {
    "cloze-hidden": Trial("cloze", hidden=0.25),
    "cloze-120-hidden": Trial("cloze", learners=120, hidden=0.25),
    "algebra-15": Trial("algebra", learners=15, seconds=3600),
    "cloze": Trial("cloze"),
    "algebra": Trial("algebra", seconds=3600),
}


def _of(log: Log, numbers: list[int]) -> Log:
    return joined([learner_range(log, number, number + 1) for number in numbers])


def measure(name: str, data: Path, folder: Path, validation: bool) -> None:
    trial, [(train, test)] = TRIALS[name], CASES[TRIALS[name].log].splits(data)
    catalogue, log = train.catalogue, joined(list(blocks(train)))
    catalogue = replace(catalogue, questions=test.catalogue.questions | catalogue.questions)
    order = sorted(range(len(log.learners)), key=lambda number: drawn(log.learners[number]))
    count = trial.learners or (3 * len(order) // 4 if validation else len(order))
    served = joined(
        [*([_of(log, order[count:])] if order[count:] else []), *([] if validation else blocks(test))]
    )
    hidden = [code_of(id_) for id_ in catalogue.questions if drawn(id_) < trial.hidden]
    learnt = _of(log, order[:count])
    learnt = chosen_events(learnt, ~np.isin(learnt.events["content"], hidden))
    path = folder / f"{name}{'-validation' * validation}"
    write(
        LoadedDataset(learnt, catalogue, digest_of([learnt]), times_mark_answers=train.times_mark_answers),
        path.with_suffix(".h5"),
    )
    model = trained(path, path.with_suffix(".h5"))

    scored = answered(served.events) & (np.isin(served.events["content"], hidden) if hidden else True)
    fixed = Evaluator(read_folder(model)).predict(served)[1][scored, 0]
    (live, versions), outcomes = _served(model, served, trial.seconds), served.events["outcome"][scored]
    owners = learner_of_events(served.offsets)[scored]
    (before, own), (after, other) = (auc_influence(outcomes, one, owners) for one in (fixed, live[scored]))
    print(
        f"| {name} | {len(outcomes):,} | {versions:,} | {before:.4f} | {after:.4f} "
        f"| {after - before:+.4f} ± {margin(other - own):.4f} |",
        flush=True,
    )


def _served(model: Path, log: Log, every: float) -> tuple[Array, int]:
    """The prediction that each event was served, and how many versions the catalogue had."""
    with (
        TemporaryDirectory() as scratch,
        closing(open_store(f"sqlite:///{scratch}/db?durable=false")) as store,
    ):
        settings = Settings(remeasure_seconds=every)
        live = Live(Engine(Model(model, DEFAULTS.backend_options), store, settings))
        for seconds, group in _in_time_order(log, every):
            live.save(seconds)
            rows = zip(rows_of(log, group), *outcomes_of(log, group), strict=True)
            events = [row | {"answered_correctly": outcome} for row, outcome, _ in rows]
            request = EventsRequest.model_validate({"events": events, "verbatim": True})
            if isinstance(reply := Operations(live.engine).change([request])[0], Exception):
                raise reply
        stored = [part.log for part in excerpts(store, ids=log.learners)]
    assert (joined(stored).events["row"] == log.events["row"]).all()
    served = np.concatenate([one.details["served"] for one in stored if one.details is not None])
    return served, live.engine.model.edition.edits.version


def _in_time_order(log: Log, every: float) -> Iterator[tuple[float, list[tuple[int, int]]]]:
    """The events of each period that has any, with the time in seconds at which it begins."""
    order, owners = np.argsort(log.events["time"], kind="stable"), learner_of_events(log.offsets)
    periods = log.events["time"][order] // int(1000 * every)
    for own in np.split(order, 1 + np.flatnonzero(np.diff(periods))):
        for first in range(0, len(own), AT_ONCE):
            some = own[first : first + AT_ONCE].tolist()
            yield int(log.events["time"][some[0]]) / 1000, [(owners[at], at) for at in some]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the logs")
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--validation", action="store_true", help="serves no test learner, to try a change")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the models, and reuses them")
    arguments = parser.parse_args()
    print("| trial | answers | versions | AUC, fixed | learning | gain |\n" + "|---" * 6 + "|")
    with TemporaryDirectory() as scratch:
        for name in arguments.trials:
            measure(name, arguments.data, arguments.keep or Path(scratch), arguments.validation)


if __name__ == "__main__":
    main()
