"""Locust's scenarios. Each user sends its next request as soon as it has a reply."""

import json
import time
from argparse import ArgumentParser
from functools import cache
from pathlib import Path
from typing import Any

import gevent
from locust import FastHttpUser, events, task
from locust.env import Environment

from loadtest.scripts import HEADERS, LEARNERS, SCRIPTS, Sample, roster

_samples: list[Sample] = []
_shared_roster = cache(roster)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--learners", type=int, default=LEARNERS, help="How many learners take turns.")
    parser.add_argument(
        "--seconds", type=float, default=0, help="Stop this long after all users have started."
    )
    parser.add_argument(
        "--samples", default="", help="A JSON file for every request.", include_in_web_ui=False
    )


def limit_time(environment: Environment, **_: Any) -> None:
    """Locust's own --run-time can be cut short by its start-up, which matters in a stage of seconds."""
    options, runner = environment.parsed_options, environment.runner
    if options and options.seconds and runner:
        events.spawning_complete.add_listener(lambda **_: gevent.spawn_later(options.seconds, runner.quit))


def write_samples(environment: Environment, **_: Any) -> None:
    """Locust's own percentiles are rounded to whole milliseconds."""
    if environment.parsed_options and (path := environment.parsed_options.samples):
        Path(path).write_text(json.dumps(_samples))


events.init_command_line_parser.add_listener(add_flags)
events.init.add_listener(limit_time)
events.quitting.add_listener(write_samples)


class Scripted(FastHttpUser):
    abstract = True
    max_retries = 0
    scenario: str

    def on_start(self) -> None:
        self.client.get("/healthz")  # a client's first request also pays for its own setting up
        self._script = SCRIPTS[self.scenario](_shared_roster(self.environment.parsed_options.learners))
        self._request = next(self._script)

    @task
    def send(self) -> None:
        route, body, predictions = self._request
        began = time.perf_counter()
        reply = self.client.post(route, body, headers=dict(HEADERS))
        status = reply.status_code or 0
        if self.environment.parsed_options.samples:
            _samples.append(Sample(status, (time.perf_counter() - began) * 1e3, predictions, time.time()))
        if status == 200:
            self._request = self._script.send(reply.content)
        else:
            time.sleep(1)  # as Retry-After asks


class Groups(Scripted):
    scenario = "groups"


class Singles(Scripted):
    """With more users than the service's queue has places, this is the burst past capacity."""

    scenario = "singles"


class Loop(Scripted):
    scenario = "loop"
