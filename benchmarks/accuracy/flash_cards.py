"""EdFormer beside FSRS with fitted parameters, on one person's reviews. It needs `fsrs[optimizer]`.

The reviews are cut by time into six stretches. Each but the first is predicted by models that were fitted on
all before it. Only reviews that come a day or more after the card's last are scored: FSRS has no prediction
for a card's first, and within a day it expects recall for certain.
"""

import argparse
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import fsrs
import numpy as np

from benchmarks.accuracy.cases import part_of, without_details
from benchmarks.accuracy.runs import prepared, trained
from benchmarks.accuracy.table import lead
from edformer.model.attributes import parsed
from edformer.model.blocks import beginnings
from edformer.model.events import Log, container_starts
from edformer.training.datasets.options import ReadOptions
from edformer.training.datasets.source import open_log
from edformer.training.evaluation.scores import Array, auc_influence, log_losses, margin, mean_influence

STRETCHES = 6
DAY = 86_400_000


def fsrs_chances(log: Log, learnt: int) -> Array:
    """For each review, the chance of recall, from parameters that are fitted on the first `learnt`."""
    assert log.details is not None
    ratings = [fsrs.Rating(one["review_rating"]) for one in parsed(log.details["attributes"])]
    reviews = [
        fsrs.ReviewLog(card, rating, datetime.fromtimestamp(time / 1000, UTC), None)
        for (card, time), rating in zip(log.events[["content", "time"]].tolist(), ratings, strict=True)
    ]
    scheduler = fsrs.Scheduler(fsrs.Optimizer(reviews[:learnt]).compute_optimal_parameters())
    cards, chances = dict[int, fsrs.Card](), []
    for review in reviews:
        card = cards.get(review.card_id) or fsrs.Card(review.card_id)
        chances.append(scheduler.get_card_retrievability(card, review.review_datetime))
        cards[review.card_id], _ = scheduler.review_card(card, review.rating, review.review_datetime)
    return np.array(chances)


def since_last_review(log: Log) -> Array:
    """In ms, or -1 for a card's first."""
    last, gaps = dict[int, int](), []
    for card, time in log.events[["content", "time"]].tolist():
        gaps.append(time - last.get(card, time + 1))
        last[card] = time
    return np.array(gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the logs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps models and results, and reuses them")
    arguments = parser.parse_args()
    whole = open_log(arguments.data / "anki/reviews.csv.gz", options=ReadOptions(pass_mark=2))
    log = whole.block(0)
    starts, size = np.flatnonzero(container_starts(log.events)), len(log.events)
    cuts = [*starts[np.searchsorted(starts, np.arange(1, STRETCHES) * size // STRETCHES)].tolist(), size]
    chances = {name: np.full(size, np.nan) for name in ("EdFormer", "without ratings", "FSRS")}
    with TemporaryDirectory() as scratch:
        for first, stop in pairwise(cuts):
            for name, own in ("EdFormer", log), ("without ratings", without_details(log)):
                train = part_of(whole, beginnings(own, np.array([first])))
                folder = Path(arguments.keep or scratch, "flash-cards", name, str(first))
                arrays = trained(*prepared(folder, train, part_of(whole, own)), 0)
                chances[name][first:stop] = arrays["EdFormer"][first:stop]
            chances["FSRS"][first:stop] = fsrs_chances(log, first)[first:stop]

    scored = (since_last_review(log) >= DAY) & (np.arange(size) >= cuts[0])
    outcomes, times = log.events["outcome"][scored], log.events["time"][scored]
    days = np.unique(times // DAY, return_inverse=True)[1]  # one person's days are the independent draws
    aucs = {name: auc_influence(outcomes, own[scored], days) for name, own in chances.items()}
    losses = {name: log_losses(outcomes, own[scored]) for name, own in chances.items()}
    print(f"{len(outcomes):,} reviews on {days.max() + 1} days")
    print("| predictor | AUC | EdFormer's lead | log loss | EdFormer's lead |\n" + "|---" * 5 + "|")
    for name in chances:
        gains = losses[name] - losses["EdFormer"]
        half = margin(mean_influence(gains, days))
        print(
            f"| {name} | {aucs[name][0]:.4f} | {lead(aucs['EdFormer'], aucs[name])} "
            f"| {losses[name].mean():.4f} | {gains.mean():+.4f} ± {half:.4f} |"
        )


if __name__ == "__main__":
    main()
