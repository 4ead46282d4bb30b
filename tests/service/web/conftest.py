"""A browser and a service, which the tests of one file share. Each test has learners of its own."""

import csv
import os
import shutil
import subprocess
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from edformer.cli import add_questions
from edformer.model.backends.options import BackendOptions
from tests.harness.paths import ROOT
from tests.harness.services import serving
from tests.service.web.driving import MARKUP

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, other tests could not start an event loop."""
    found = subprocess.run([ROOT / "scripts/browser"], capture_output=True, text=True)
    if found.returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(found.stderr.strip())
    expect.set_options(timeout=60_000)  # the first request of each shape compiles it
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found.stdout.strip(), args=QUIET)


@pytest.fixture
def page(browser, url):
    """A test fails if one of its tabs throws, or tries what its security policy forbids."""
    with closing(browser.new_context(base_url=url, timezone_id="UTC")) as context:
        faults = []
        context.set_default_timeout(60_000)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on(
            "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
        )
        yield context.new_page()
    assert not faults


@pytest.fixture(scope="session")
def named_model(model_path, simulated, tmp_path_factory):
    """The test model with names and titles, of which skill 3's and question 0's are markup."""
    from edformer.service.engine.model import Model

    folder = tmp_path_factory.mktemp("named")
    shutil.copytree(model_path, folder / "model")
    add_questions.command(folder / "model", simulated / "questions.csv", simulated / "skills.csv")
    changes = {
        "questions.csv": [("question_id", "title", "retired"), (0, MARKUP, ""), (1, "", "true")],
        "skills.csv": [("skill_id", "name", "requires"), (3, MARKUP, 2)],
    }
    for name, rows in changes.items():
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    add_questions.command(folder / "model", folder / "questions.csv", folder / "skills.csv")
    return Model(folder / "model", BackendOptions(cache_bytes=11 << 20))


@pytest.fixture(scope="module")
def store_address(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('page')}/served.db"


@pytest.fixture(scope="module")
def url(named_model, store_address):
    with serving(named_model, store_address, max_learners=20) as found:
        yield found


@pytest.fixture(scope="module")
def api(url):
    """Raises for any reply but a success or a 404."""

    def check(reply):
        if reply.status_code != 404:
            reply.raise_for_status()

    with httpx.Client(base_url=url, timeout=120, event_hooks={"response": [check]}) as client:
        yield client
