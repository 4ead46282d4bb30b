"""What a question that training never saw gains from its group: on `cloze`, those with the same answer.

Each quarter of the questions is hidden from training in turn, and is then scored on the test learners.
"""

import argparse
import csv
import re
from collections import Counter
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.accuracy.cases import CASES, drawn, part_of
from benchmarks.accuracy.runs import prepared, trained
from benchmarks.accuracy.table import lead
from edformer.model.blocks import chosen_events, joined
from edformer.model.dataset import blocks
from edformer.model.events import answered
from edformer.model.ids import code_of
from edformer.training.evaluation.scores import auc_influence

PARTS = 4
_BLANK = "__________"


def answers_of(path: Path) -> dict[str, str]:
    """The file has no answers. But several questions blank one sentence, so each shows the others' words."""
    with path.open(encoding="utf-8", newline="") as file:
        words = {
            row["question_id"]: re.findall(rf"{_BLANK}|[^\W_]+", row["title"].lower())
            for row in csv.DictReader(file)
        }
    answers: dict[str, str] = {}
    for id_, own in words.items():
        siblings = (other for name, other in words.items() if name.split("-")[0] == id_.split("-")[0])
        votes = Counter(
            " ".join(other[start:stop])
            for other in siblings
            for kind, first, last, start, stop in SequenceMatcher(None, own, other, False).get_opcodes()
            if kind == "replace" and set(own[first:last]) == {_BLANK} and _BLANK not in other[start:stop]
        )
        if votes:
            [(answers[id_], _)] = votes.most_common(1)
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the logs")
    parser.add_argument("--validation", action="store_true", help="scores training learners, to try a change")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps models and results, and reuses them")
    arguments = parser.parse_args()
    case = replace(CASES["cloze"], test=None, folds=4) if arguments.validation else CASES["cloze"]
    train, test = case.splits(arguments.data)[0]
    answers, questions = answers_of(arguments.data / "cloze/questions.csv"), train.catalogue.questions
    grouped = {id_: questions[id_]._replace(attributes={"answer": answer}) for id_, answer in answers.items()}
    catalogues = {
        "plain": train.catalogue,
        "grouped": replace(train.catalogue, questions=questions | grouped),
    }
    log, tested = joined(list(blocks(train))), joined(list(blocks(test))).events
    results = {}
    with TemporaryDirectory() as scratch:
        for name, catalogue in catalogues.items():
            pieces = []
            for part in range(PARTS):
                hidden = [code_of(id_) for id_ in questions if int(PARTS * drawn(id_)) == part]
                learnt = part_of(train, chosen_events(log, ~np.isin(log.events["content"], hidden)))
                folder = Path(
                    arguments.keep or scratch, f"new-questions-{name}{'-validation' * arguments.validation}"
                )
                arrays = trained(*prepared(folder / str(part), replace(learnt, catalogue=catalogue), test), 0)
                scored = np.isin(tested["content"][answered(tested)], hidden)
                pieces.append([arrays[column][scored] for column in ("outcome", "EdFormer", "learner")])
            results[name] = auc_influence(*map(np.concatenate, zip(*pieces, strict=True)))
    print(f"{len(answers)} of {len(questions)} questions have one of {len(set(answers.values()))} answers")
    print(f"AUC {results['plain'][0]:.4f}, and grouped by answer {results['grouped'][0]:.4f}: ", end="")
    print(lead(results["grouped"], results["plain"]))


if __name__ == "__main__":
    main()
