"""The peak memory of `edformer train` on prepared logs, such as `benchmarks.prepare` keeps."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.accuracy.cost import measure_training

MAX_GIB = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `edformer train`.")
    parser.add_argument("logs", type=Path, nargs="+", metavar="FILE.h5")
    arguments, flags = parser.parse_known_args()
    print("| log | time | CPU time | peak memory |\n|---|---|---|---|")
    for log in arguments.logs:
        with TemporaryDirectory() as scratch:
            cost = measure_training(log, "--out", Path(scratch, "model"), *flags)
        print(f"| {log.name} | {cost} |", flush=True)
        if cost.gib > MAX_GIB:
            sys.exit(f"over the budget of {MAX_GIB} GiB")


if __name__ == "__main__":
    main()
