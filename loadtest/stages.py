"""The load test's stages, in order, against a running service."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from edformer.client.http import Client
from edformer.model.dataset import blocks
from edformer.model.features.featuriser import Featuriser
from edformer.state.importing import import_log
from edformer.state.stores.store import Store
from edformer.training.datasets.simulator import simulate
from loadtest.arrivals import at_rate
from loadtest.report import CLOSED, OPEN, Result
from loadtest.scripts import LEARNERS, QUESTIONS, SCRIPTS, Sample, learner_ids, roster

MEAN_HISTORY = 250  # events, about as in Riiid's log. Lengths are log-normal, so a few are in the thousands.


@dataclass(frozen=True)
class Stages:
    learners: int = LEARNERS
    seconds: float = 4  # of each stage
    users: Mapping[str, Sequence[int]] = field(
        default_factory=lambda: {"groups": (1, 2, 8), "singles": (1, 8, 32), "loop": (1, 8, 32)}
    )
    shares: Sequence[float] = (0.25, 0.5, 0.8)  # of the best rate that locust reached
    burst_users: int = 600

    def import_histories(self, store: Store, featuriser: Featuriser) -> int:
        """Returns how many events."""
        ids, added = learner_ids(self.learners), 0
        for log in blocks(simulate(self.learners, self.learners * MEAN_HISTORY, 0, QUESTIONS)):
            named = replace(log, learners=[ids[int(number) - 1] for number in log.learners])
            added += sum(new for _, new in import_log(store, named, featuriser))
        return added

    def run(self, url: str) -> Iterator[Result]:
        with Client(url) as client:  # so that the stages meet learners who are already active
            client.predict({"user_id": learner, "content_id": 0} for learner in learner_ids(self.learners))
        for scenario, counts in self.users.items():
            best = 0.0
            for users in counts:
                result = Result.of(scenario, users, CLOSED, self._locust(url, scenario, users))
                best = max(best, result.accepted_a_second)
                yield result
            for share in self.shares:
                rate = max(1, round(share * best))
                new_script = partial(SCRIPTS[scenario], roster(self.learners))
                yield Result.of(scenario, rate, OPEN, at_rate(url, new_script, rate, self.seconds))
        yield Result.of("burst", self.burst_users, CLOSED, self._locust(url, "singles", self.burst_users))
        yield Result.of("after it", 1, CLOSED, self._locust(url, "singles", 1))

    def _locust(self, url: str, scenario: str, users: int) -> list[Sample]:
        with TemporaryDirectory() as scratch:
            samples = Path(scratch, "samples.json")
            flags = {
                "locustfile": "loadtest/locustfile.py",
                "host": url,
                "users": users,
                "spawn-rate": users,
                "seconds": self.seconds,
                "stop-timeout": 60,
                "exit-code-on-error": 0,  # failures are counted from the samples
                "learners": self.learners,
                "samples": samples,
            }
            command = [sys.executable, "-m", "locust", "--headless", "--only-summary", scenario.title()]
            command += [f"--{name}={value}" for name, value in flags.items()]
            done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
            sent = [] if done.returncode else json.loads(samples.read_text())
            if not sent:
                raise RuntimeError(f"locust failed:\n{done.stderr}")
            return [Sample(*sample) for sample in sent]
