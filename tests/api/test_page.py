import os
import re
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from edformer import Client
from edformer.errors import NotFound
from edformer.learners.transfer import import_log
from edformer.logs.blocks import learner_range
from edformer.stores.urls import open_store

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "<img src=x onerror=\"document.title='hacked'\">"


@pytest.fixture(scope="module")
def browser():
    found = subprocess.run([Path(__file__).parents[2] / "scripts/browser"], capture_output=True, text=True)
    if found.returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(found.stderr.strip())
    expect.set_options(timeout=60_000)  # the first request of each shape compiles it
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found.stdout.strip(), args=QUIET)


@pytest.fixture
def page(browser):
    """A test fails if its page throws, or tries what its security policy forbids."""
    with closing(browser.new_context()) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults


@pytest.fixture
def url(serve):
    return str(serve().base_url)


@pytest.fixture
def client(url):
    with Client(url, timeout=120) as opened:
        yield opened


def study(client, learner, questions):
    """Every third answer is wrong."""
    rows = [{"user_id": learner, "row_id": at, "content_id": id_} for at, id_ in enumerate(questions)]
    client.predict(rows)
    client.feedback([row | {"answered_correctly": int(row["row_id"] % 3 > 0)} for row in rows])


def percents(shares):
    return [f"{int(100 * share + 0.5)}%" for share in shares]


def questions(reply):
    return [f"Question {one['content_id']}" for one in reply["ranking"]]


def with_mastery(page, parts, tags):
    """The service's own reply for learner 7, as from a model with another catalogue."""

    def fulfil(route):
        route.fulfill(json=route.fetch().json() | {"mastery": {"parts": parts, "tags": tags}})

    page.route("**/users/7", fulfil)


def test_the_page_needs_no_key_and_may_load_only_its_own_files(serve):
    http = serve(api_key="secret")
    reply = http.get("/")
    assert reply.headers["content-type"].startswith("text/html")
    sources = {
        word for rule in reply.headers["content-security-policy"].split("; ") for word in rule.split()[1:]
    }
    assert sources == {"'none'", "'self'", "'script'"}
    assert http.get("/static/..%2Fpage.py").status_code == 404


def test_it_shows_what_the_service_says_of_a_learner_and_the_model(page, url, client):
    study(client, 7, range(12))
    methods = []
    page.on("request", lambda request: methods.append((request.method, request.url.removeprefix(url))))
    page.goto(f"{url}/#learner=7")
    names, mastery, model = page.locator("#suggestions .id"), client.user(7)["mastery"], client.model()
    expect(names).to_have_text(questions(client.rank(7, target=0.7, limit=6)))
    expect(page.locator("#counts dd")).to_have_text(["12", "67%", "0", "0"])
    expect(page.locator("#events td:nth-child(3)")).to_have_text(
        percents(event["prediction"] for event in client.history(7)["events"])
    )
    expect(page.locator("#history-chart .mark.wrong")).to_have_count(2 * 4)  # in its row, and in the plot
    expect(page.locator("#parts .chance")).to_have_text(percents(one["mastery"] for one in mastery["parts"]))
    weakest = sorted(one["mastery"] for one in mastery["tags"])[:10]
    expect(page.locator("#tags .chance")).to_have_text(percents(weakest))
    expect(page.locator("#scores")).to_contain_text(f"{model['scores']['new_learners']['auc']:.3f}")
    expect(page.locator("#calibration .mark")).to_have_count(len(model["live"]["calibration"]))

    page.get_by_label("Target chance").fill("30")
    page.get_by_label("Questions to choose from").select_option(label="Tag 3")
    expect(names).to_have_text(questions(client.rank(7, tag=3, target=0.3, limit=6)))
    assert {call for call in methods if call[0] != "GET"} == {("POST", "/rank")}


def test_a_trial_learner_answers_by_keyboard_and_is_erased(page, url, client):
    page.goto(url)
    for key in "Tab", "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    first = page.locator("#suggestions li").first
    promised, learner = first.locator(".chance").inner_text(), page.locator("#learner-name").inner_text()
    for _ in range(7):  # past erase, the pager, the table and the target
        page.keyboard.press("Tab")
        if page.locator("#suggestions button:focus").count():
            break
    page.keyboard.press("Enter")
    expect(page.locator("#next-note")).to_contain_text(f"predicted {promised}, answered right")
    before = page.locator("#parts .chance").all_inner_texts()
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator("#next-note")).to_contain_text("answered wrong")
    assert page.locator("#parts .chance").all_inner_texts() != before
    expect(page.locator("#live-note")).to_contain_text("2 answers")
    assert [event["answered_correctly"] for event in client.history(learner)["events"]] == [1, 0]

    page.get_by_role("button", name="Erase the trial learner").press("Enter")
    expect(page.locator("#welcome")).to_be_visible()
    with pytest.raises(NotFound):
        client.user(learner)


def test_an_answer_that_fails_halfway_is_completed_not_repeated(page, url, client):
    page.goto(url)
    page.click("#start-trial")
    page.route("**/feedback", lambda route: route.abort(), times=1)
    page.locator("#suggestions .right").first.click()
    expect(page.get_by_role("alert")).to_have_text("The service does not answer.")
    page.locator("#suggestions .right").first.click()
    expect(page.locator("#counts dd")).to_have_text(["1", "100%", "0", "0"])
    assert client.history(page.locator("#learner-name").inner_text())["total"] == 1


def test_odd_ids_stay_exact_text_and_no_address_makes_a_learner_writable(page, url, client):
    page.goto(url)
    for learner in 2**63 - 1, "a/b?c#d&e=%2F +'", MARKUP, "trial-0123456789abcdef":
        study(client, learner, [2**53 + 1, MARKUP, 'x":9007199254740993'])
        page.get_by_label("Learner id").fill(str(learner))
        page.keyboard.press("Enter")
        expect(page.locator("#learner-name")).to_have_text(str(learner))
        expect(page.locator("#events .id")).to_have_text([str(2**53 + 1), MARKUP, 'x":9007199254740993'])
        expect(page.locator("#suggestions li")).to_have_count(6)
        expect(page.locator("#suggestions button, #erase-trial:visible, main img")).to_have_count(0)
    page.goto(f"{url}/#learner={quote(MARKUP)}x")
    expect(page.get_by_role("alert")).to_contain_text(f"no learner “{MARKUP}x”")
    expect(page.locator("#learner")).to_be_hidden()


def test_an_imported_history_shows_its_outcomes_and_predictions_a_page_at_a_time(
    page, serve, held_out, tmp_path
):
    number = max(range(len(held_out.learners)), key=lambda at: len(held_out.history(at)))
    events, store_url = held_out.history(number), f"sqlite:///{tmp_path}/imported.db"
    with closing(open_store(store_url)) as store:
        list(import_log(store, learner_range(held_out, number, number + 1), None))
    page.goto(f"{serve(store_url).base_url}/#learner={held_out.learners[number]}")
    expect(page.locator("#history-note")).to_contain_text("import")
    expect(page.locator("#history-chart .mark.right")).to_have_count(
        2 * int((events["outcome"][-100:] == 1).sum())  # in the lane of outcomes, and at the prediction
    )
    line = page.locator("#history-chart .line.predicted").get_attribute("d")
    assert line.count("L") == (events["outcome"][-100:] >= 0).sum() - 1
    for button, shown in ("#earlier", events[-200:-100]), ("#later", events[-100:]):
        page.click(button)
        expect(page.locator("#events .id")).to_have_text(list(map(str, shown["content"])))


def test_hundreds_of_tags_fit_a_narrow_screen_and_can_be_searched(page, url, client):
    study(client, 7, [41, "q" * 200])
    names = [MARKUP, "t" * 200, *range(300)]
    with_mastery(page, [], [{"id": id_, "mastery": at / 400, "attempts": at} for at, id_ in enumerate(names)])
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"{url}/#learner=7")
    expect(page.locator("#tags .id")).to_have_text(list(map(str, names[:10])))
    page.get_by_text("These events as a table").click()
    page.get_by_role("button", name="Show all 302 tags").click()
    expect(page.locator("#tags li")).to_have_count(302)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.get_by_label("Find a tag").fill("IMG")
    expect(page.locator("#tags .id")).to_have_text([MARKUP])


def test_a_model_without_parts_or_tags_says_so_and_still_suggests(page, url, client):
    study(client, 7, [41])
    with_mastery(page, [], [])
    page.goto(f"{url}/#learner=7")
    expect(page.locator("#suggestions li")).to_have_count(6)
    expect(page.locator("#mastery")).to_contain_text("no parts or tags")


def test_it_asks_for_the_key_and_keeps_it_out_of_the_address(page, serve):
    url = str(serve(api_key="sésame").base_url)
    with Client(url, "sésame", timeout=120) as client:
        study(client, 7, [41])
    page.goto(f"{url}/#learner=7")
    for key, asking in ("wrong", "needs its API key"), ("sésame", "refused"):
        expect(page.locator("#key-note")).to_contain_text(asking)
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(key)
        page.keyboard.press("Enter")
    expect(page.locator("#suggestions li")).to_have_count(6)
    page.reload()
    expect(page.locator("#learner-name")).to_have_text("7")
    assert re.fullmatch(r"http://[\d.:]+/#learner=7", page.url)
