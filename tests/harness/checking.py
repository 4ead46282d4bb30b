"""A client that repeats itself, and compares every reply with `evaluate`."""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from random import Random
from typing import Any

import httpx
import numpy as np

from edformer.client.http import Client
from edformer.client.replay import outcomes_of, rows_of
from edformer.model.events import QUESTION, Log, container_starts
from edformer.service.schemas.replies import PredictReply
from tests.harness.schedule import STALL_SECONDS

LATE_PIECE = 5  # containers

Expected = Callable[[str, Mapping[str, Any]], float]
"""`evaluate`'s prediction, by the model's version and the row."""


class CheckingClient(Client):
    """Sends some groups twice at once, and some again later."""

    def __init__(self, url: str, expected: Expected, rate: float, seed: int) -> None:
        super().__init__(url, retry_seconds=STALL_SECONDS)
        self._http.event_hooks["response"].append(self._note)
        self._expected, self._rate, self._random = expected, rate, Random(seed)
        self._sent: list[Callable[[], PredictReply]] = []
        self.repeated, self.statuses, self.versions = Counter[str](), Counter[int](), set[str]()
        self.errors: list[float] = []
        """Each reply's largest."""
        self.late = 0
        """How many events were sent after later ones."""

    def predict(self, rows: Any, **group: Any) -> PredictReply:
        self._sent.append(send := partial(self._checked, rows, group))
        if self._random.random() < self._rate:
            self.repeated["twice at once"] += 1
            with ThreadPoolExecutor(1) as pool:
                twin, reply = pool.submit(send), send()
            twin.result()
        else:
            reply = send()
        if self._random.random() < self._rate:
            self.repeated["again later"] += 1
            self._random.choice(self._sent)()
        return reply

    def send_late(self, log: Log) -> None:
        """Sends each history in shuffled pieces. The last container is then predicted, after them all."""
        for number in range(len(log.learners)):
            events, first = log.history(number), log.offsets[number]
            group = [(number, first + at) for at in range(len(events))]
            rows = rows_of(log, group)
            answered = [
                row | {"answered_correctly": outcome, "user_answer": option}
                for row, outcome, option in zip(rows, *outcomes_of(log, group), strict=True)
            ]
            # Equal times keep the order of arrival, so a piece begins only where the time has moved on.
            starts = np.flatnonzero(container_starts(events) & (np.diff(events["time"], prepend=-1) > 0))
            last = starts[-1] if len(starts) else 0
            pieces = list(pairwise(sorted({0, *starts[::LATE_PIECE].tolist(), last})))
            self._random.shuffle(pieces)
            for at, (start, stop) in enumerate(pieces):
                self.events(answered[start:stop], verbatim=True)
                self.late += (stop - start) * any(earlier > start for earlier, _ in pieces[:at])
            self.predict(
                rows[last:][: np.append(container_starts(events[last:])[1:], True).argmax() + 1],
                verbatim=True,
            )
            self.events(answered[last:], verbatim=True)

    def _checked(self, rows: Any, group: Mapping[str, Any]) -> PredictReply:
        reply = super().predict(rows, **group)
        version, questions = reply["model_version"], [r for r in rows if r["content_type_id"] == QUESTION]
        self.versions.add(version)
        pairs = zip(questions, reply["predictions"], strict=True)
        errors = (abs(one["answered_correctly"] - self._expected(version, row)) for row, one in pairs)
        self.errors.append(max(errors, default=0))
        return reply

    def _note(self, response: httpx.Response) -> None:
        self.statuses[response.status_code] += 1
        response.headers.pop("retry-after", None)  # so that requests are in flight when the next fault comes
