"""The manual's `sh`, `js` and `python` blocks are run. Its other commands are checked for their flags."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import typer

from edformer.cli import app
from edformer.client.http import Client
from tests.harness.paths import ROOT
from tests.harness.redis import HOST, free_port, wait_until

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
PROGRAMS = Path(sys.executable).parent
DEMO_URL = "http://127.0.0.1:8000"


def blocks(page):
    return re.findall(r"^```(sh|js|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run(language, code, folder, url=DEMO_URL, env=None):
    code = code.replace("Client()", f'Client("{DEMO_URL}")').replace(DEMO_URL, url)
    programs = {"sh": ["bash", "-ec"], "js": ["node", "--input-type=module", "-e"]}
    command = [*programs.get(language, [sys.executable, "-c"]), code]
    env = env or os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", ["first-tutor.md", "api.md", "catalogue.md", "python.md", "data.md"])
def test_a_pages_examples_run_in_order(page, serve, model_path, tmp_path):
    shutil.copytree(model_path, tmp_path / "model")
    url, examples = str(serve().base_url), blocks(f"docs/{page}")
    assert examples
    if "js" in dict(examples) and not shutil.which("node"):
        pytest.skip("Node is not installed")
    for language, code in examples:
        run(language, code, tmp_path, url)


def test_the_guide_and_a_wheel_take_a_spreadsheet_to_a_ranked_question(simulated, tmp_path):
    """The wheel goes into a folder of its own, ahead of the checkout. Its dependencies are the checkout's."""
    uv, site = PROGRAMS / "uv", tmp_path / "site"
    subprocess.run([uv, "build", "--quiet", "--system-certs", "--wheel", "-o", tmp_path, ROOT], check=True)
    install = [uv, "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", site]
    subprocess.run([*install, "--compile-bytecode", *tmp_path.glob("*.whl")], check=True)
    for compiled in (ROOT / "src").rglob("*.nb[ic]"):  # test_install.py compiles a wheel from nothing
        (site / compiled.relative_to(ROOT / "src")).parent.mkdir(exist_ok=True)
        shutil.copy(compiled, site / compiled.relative_to(ROOT / "src"))
    port = free_port()
    env = os.environ | {
        "PATH": f"{site}/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(site),
        "EDFORMER_PORT": str(port),
    }
    run("python", f"import edformer; assert edformer.__file__.startswith({str(site)!r})", tmp_path, env=env)

    rows = [line.split(",") for line in (simulated / "test.csv").read_text().splitlines()]
    user, content, outcome = map(rows[0].index, ("user_id", "content_id", "answered_correctly"))
    words = {"0": "FALSE", "1": "TRUE"}
    lines = [
        f"P-{row[user]};{row[content]};{words[row[outcome]]}" for row in rows[1:1500] if row[outcome] in words
    ]
    (tmp_path / "log.csv").write_text(
        "\r\n".join(["Marks", "", "Student;Question;Correct", *lines]), "utf-8-sig"
    )
    for name in "test.csv", "questions.csv":
        shutil.copy(simulated / name, tmp_path)

    (_, steps), (_, checks) = blocks("docs/own-log.md")
    *before, serve = steps.splitlines()
    run("sh", "\n".join(before), tmp_path, env=env)
    service = subprocess.Popen(["bash", "-c", f"exec {serve}"], cwd=tmp_path, env=env, start_new_session=True)
    try:
        run("sh", checks, tmp_path, env=env)
        url = f"http://{HOST}:{port}"
        wait_until(lambda: any(_replies(f"{url}/readyz")), "the service", 300)
        run(*blocks("docs/first-tutor.md")[-1], tmp_path, url, env)
        learner = lines[0].split(";")[0]
        with Client(url) as client:
            assert client.user(learner)["events"] == sum(line.startswith(f"{learner};") for line in lines)
            assert len(client.rank(learner, target=0.7, limit=3)["ranking"]) == 3
        assert "<title>" in httpx.get(url).text
    finally:
        os.killpg(service.pid, signal.SIGTERM)
        service.wait()


def _replies(url):
    with suppress(httpx.TransportError):
        yield httpx.get(url).is_success


def test_every_command_and_flag_that_the_manual_shows_exists():
    commands = typer.main.get_command(app).commands
    shown = [
        found
        for page in PAGES
        for found in re.findall(r"(?:^|[`\s])edformer ([a-z][a-z-]*)([^`#\n]*)", page.read_text())
    ]
    assert {name for name, _ in shown} >= commands.keys() - {"demo"}
    for name, rest in shown:
        known = {
            flag
            for parameter in commands[name].params
            for flag in (*parameter.opts, *parameter.secondary_opts)
        }
        assert set(re.findall(r"--[a-z-]+", rest)) <= known | {"--help"}, f"edformer {name}{rest}"


def test_every_link_within_the_project_leads_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
    ]
    assert links
    for page, link in links:
        name, _, section = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name}: {link}"
        if section:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert section in {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}, (
                link
            )


def test_help_loads_nothing_heavy():
    heavy = {"tensorflow", "numba", "polars", "fastapi"}
    run("python", f"import sys, edformer.cli; assert not {heavy} & sys.modules.keys()", ROOT)
