"""Checks skills against real learners' later answers, tries the policies on simulated ones, and times both."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tutor import cost, real, simulated
from benchmarks.tutor.models import trained_on
from edformer import Predictor

PARTS = "real", "simulated", "cost"
SIMULATED_LEARNERS = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the logs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--validation", action="store_true", help="other learners, on whom to try a change")
    parser.add_argument("--release", type=Path, metavar="PYTHON", help="one that has a release installed")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the models, and reuses them")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        data, folder = arguments.data, Path(arguments.keep or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if "real" in arguments.parts:
            for name in "cloze", "algebra", "statics":
                model, learners = (
                    trained_on(name, data, folder / name),
                    real.learners_of(name, data, arguments.validation),
                )
                real.mastery(name, model, learners)
                if name == "cloze":
                    real.returns(name, model, learners)
        if "simulated" in arguments.parts:
            model, bank = simulated.model_and_bank(folder)
            first = SIMULATED_LEARNERS * arguments.validation
            with Predictor(model) as predictor:
                trial = simulated.Trial(predictor, bank, range(first, first + SIMULATED_LEARNERS))
                trial.practice()
                trial.placement()
        if "cost" in arguments.parts:
            cost.as_the_catalogue_grows(data, folder)
            if arguments.release:
                cost.against_a_release(data, folder, arguments.release)


if __name__ == "__main__":
    main()
