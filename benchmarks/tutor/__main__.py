"""Checks skills against real learners' answers, tries the policies on simulated ones, and times both."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tutor import cost, real, simulated
from benchmarks.tutor.models import in_memory, trained_on
from benchmarks.tutor.pupils import KINDS

PARTS = "real", "practice", "placement", "cost"
PUPILS = 200  # of each kind


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the logs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--validation", action="store_true", help="other learners, on whom to try a change")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the models, and reuses them")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        data, folder = arguments.data, Path(arguments.keep or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if "real" in arguments.parts:
            for name in "cloze", "algebra", "statics", "ednet":
                model, learners = (
                    trained_on(name, data, folder / name),
                    real.learners_of(name, data, arguments.validation),
                )
                real.skills(name, model, learners)
                real.forecasts(name, model, learners)
                if name == "cloze":
                    real.returns(name, model, learners)
        seeds = range(PUPILS * arguments.validation, PUPILS * (1 + arguments.validation))
        for name in KINDS if "practice" in arguments.parts else ():
            with in_memory(simulated.model_of(name, folder)) as predictor:
                simulated.Trial(predictor, name, seeds).practice()
        if "placement" in arguments.parts:
            with in_memory(simulated.model_of("gradual", folder)) as predictor:
                simulated.Trial(predictor, "gradual", seeds).placement()
        if "cost" in arguments.parts:
            cost.as_the_catalogue_grows(data, folder)


if __name__ == "__main__":
    main()
