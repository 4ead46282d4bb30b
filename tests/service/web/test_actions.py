"""Trial answers, waiting, failures, the key and the description of the API."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.harness.services import still_loading
from tests.service.web.driving import Hold, percent, study, titles, watch


def start_trial(page):
    page.goto("/")
    page.get_by_role("button", name="Answer as a trial learner").click()
    expect(page.locator("#suggestions .right").first).to_be_visible()
    return page.inner_text("#learner-name")


def expect_answers(page, count):
    expect(page.locator("#counts dd").first).to_have_text(str(count))
    expect(page.locator("#suggestions .right").first).to_be_visible()


def outcomes(api, learner):
    return [event["answered_correctly"] for event in api.get(f"/users/{learner}/events").json()["events"]]


def test_a_trial_learner_answers_by_keyboard_and_stays_out_of_live_calibration(page, api):
    live, learner = api.get("/model").json()["live"], start_trial(page)
    promised = page.locator("#suggestions .chance").first.inner_text()
    page.get_by_label("Target chance").press("Tab")
    page.keyboard.down("Enter")
    expect_answers(page, 1)
    expect(page.locator("#next-note")).to_contain_text(f"predicted {promised}, answered right")
    expect(page.locator("#suggestions .right").first).to_be_focused()
    page.keyboard.down("Enter")  # it was never let go, so this is a repeat
    page.keyboard.up("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect_answers(page, 2)
    assert outcomes(api, learner) == [1, 0]
    assert percent(api.get(f"/users/{learner}/events").json()["events"][0]["prediction"]) == promised
    assert api.get("/model").json()["live"] == live


def test_a_trial_learner_may_answer_a_week_ahead(page, api):
    learner = start_trial(page)
    page.locator("#suggestions .right").first.click()
    expect_answers(page, 1)
    with page.expect_response("**/next"):
        page.locator("#moment").select_option("week")
    expect(page.locator("#next-panel")).not_to_have_attribute("aria-busy", "true")
    with page.expect_response("**/events") as sent:
        page.locator("#suggestions .right").first.click()
    assert sent.value.status == 200
    first, second = (event["timestamp"] for event in api.get(f"/users/{learner}/events").json()["events"])
    assert second - first >= 7 * 86_400_000


def test_a_double_click_records_one_answer_however_fast_the_service_is(page, api):
    learner, held = start_trial(page), Hold(page, "**/events")
    right, wrong = (page.locator(f"#suggestions .{kind}") for kind in ("right", "wrong"))
    right.first.dblclick(force=True)
    wrong.last.click(force=True)
    expect(page.locator("#next-note")).to_have_text("Recording…")
    held.release()
    expect_answers(page, 1)
    right.first.dispatch_event("click", {"detail": 2})  # a second click that lands on the new list
    wrong.first.click()
    expect_answers(page, 2)
    assert outcomes(api, learner) == [1, 0]


def test_an_answer_counts_once_when_its_reply_is_lost_or_the_refresh_fails(page, api):
    def lose_reply(route):
        route.fetch()
        route.abort()

    learner = start_trial(page)
    page.route("**/events", lose_reply, times=1)
    page.locator("#suggestions .right").first.click()
    expect(page.locator("#next-note")).to_contain_text("not confirmed")
    page.route("**/skills", lambda route: route.abort())
    page.locator("#suggestions .right").first.click()
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer.")
    expect(page.locator("#suggestions button:visible")).to_have_count(0)
    page.unroute("**/skills")
    expect_answers(page, 1)
    assert outcomes(api, learner) == [1]


def test_erasing_asks_first_confirms_and_ends_the_trial_in_every_tab(page, api):
    learner = start_trial(page)
    page.locator("#suggestions .right").first.click()
    expect_answers(page, 1)
    second = page.context.new_page()
    second.goto(page.url)
    expect_answers(second, 1)

    page.get_by_role("button", name="Erase the trial learner").press("Enter")
    expect(page.get_by_role("button", name="Keep it")).to_be_focused()
    page.keyboard.press("Enter")
    page.route(f"**/users/{learner}", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Erase the trial learner").click()
    page.click("#erase-confirm")
    expect(page.get_by_role("dialog")).to_contain_text("not confirmed")
    assert outcomes(api, learner) == [1]
    page.click("#erase-confirm")
    expect(page.locator("#message")).to_contain_text(f"{learner} was erased")
    expect(second.locator("#message")).to_contain_text(f"{learner} has been erased")
    page.go_back()
    expect(page.locator("#learner-panel")).to_contain_text("This trial learner has been erased")
    assert api.get(f"/users/{learner}").status_code == 404


def test_the_trial_learner_of_another_browser_can_be_erased(page, api):
    study(api, learner := "trial-00000000000000aa", [41])
    page.goto(f"/#learner={learner}")
    page.get_by_role("button", name="Erase the trial learner").click()
    page.click("#erase-confirm")
    expect(page.locator("#message")).to_contain_text(f"{learner} was erased")
    assert api.get(f"/users/{learner}").status_code == 404


def test_an_answer_does_not_bring_back_a_learner_that_the_api_erased(page, api):
    learner = start_trial(page)
    page.locator("#suggestions .right").first.click()
    expect_answers(page, 1)
    api.delete(f"/users/{learner}")
    page.locator("#suggestions .right").first.click()
    expect(page.locator("#message")).to_contain_text(f"{learner} has been erased")
    assert api.get("/users", params={"prefix": learner}).json()["users"] == []
    assert start_trial(page) != learner


def test_what_is_stale_is_hidden_while_the_page_waits_and_never_comes_back(page, api):
    study(api, "first", range(12))
    study(api, "second", range(100, 105))
    page.goto("/#learner=first")
    shown = page.locator("#suggestions .title:visible")
    expect(shown).to_have_text(titles(api, "first"))

    held = Hold(page, "**/next")
    page.locator("#skills button").first.click()
    expect(shown).to_have_count(0)
    expect(page.locator("#next-panel").get_by_text("Loading…")).to_be_visible()
    held.wait_for(1)
    lookup = Hold(page, "**/users/second?*")
    page.goto("/#learner=second")
    expect(page.locator("#learner-name")).to_have_text("second")
    expect(page.locator("#learner-panel :is(dd, li, svg):visible")).to_have_count(0)
    lookup.release()
    held.wait_for(2)
    held.release()
    expect(shown).to_have_text(titles(api, "second"))
    expect(page.locator("#next-panel")).to_have_attribute("aria-busy", "false")


def test_a_control_that_keeps_moving_asks_only_for_where_it_stops(page, api):
    study(api, "moving", [41])
    controls = [
        ("learner=moving", "#target", "#suggestions li"),
        ("search=moving", "#learner-search", "#learners-panel[data-state=ready]"),
        ("view=class&prefix=moving", "#class-prefix", "#class-note"),
        ("view=questions", "#question-search", "#questions tr"),
    ]
    for address, control, result in controls:
        page.goto(f"/#{address}")
        expect(page.locator(control)).to_be_visible()
        expect(page.locator("[aria-busy=true]:visible")).to_have_count(0)
        requests = watch(page)
        page.eval_on_selector(
            control,
            """async (control) => {
              for (const value of [3, 10, 20, 35]) {
                control.value = value;
                control.dispatchEvent(new Event("input"));
                await new Promise((done) => setTimeout(done)); // after any request that is sent at once
              }
            }""",
        )
        expect(page.locator(result).first).to_be_visible()
        asked = [one.post_data or one.url for one in requests if not one.url.endswith("/skills")]
        assert asked
        assert all(re.search(r"[=/.]35\b", one) for one in asked)


def test_an_outages_banner_clears_and_the_view_fills_when_the_service_is_back(page, api):
    study(api, "patient", [41])
    loading = {"error": "the model is still loading", "field": None}
    page.route("**/users?*", lambda route: route.fulfill(status=503, json=loading))
    page.goto("/#search=patient")
    expect(page.get_by_role("alert")).to_have_text("The model is still loading. The page keeps trying.")
    page.unroute("**/users?*")
    expect(page.locator("#learners a")).to_have_text(["patient"])
    expect(page.locator("#outage")).to_be_hidden()


def test_a_reload_while_the_model_loads_waits_and_then_opens_the_same_address(page, api, url):
    study(api, "early", [41])
    with still_loading() as loading:
        page.goto(f"{loading}/#learner=early")
        expect(page.get_by_role("heading")).to_have_text("EdFormer is loading its model")
        page.route(
            "**/*",
            lambda route: route.fulfill(response=route.fetch(url=route.request.url.replace(loading, url))),
        )
        expect(page.locator("#counts dd").first).to_have_text("1")
        page.unroute_all(behavior="wait")


def test_it_asks_for_the_key_and_keeps_it_out_of_the_address(page, serve):
    url = str(serve(api_key="sésame", read_key="réad").base_url)
    with httpx.Client(base_url=url, headers={"Authorization": "Bearer sésame".encode()}, timeout=120) as api:
        study(api, 7, [41])
    page.goto(f"{url}/#learner=7")
    for key, asking in ("wrong", "needs its API key"), (" réad ", "refused"):
        expect(page.locator("#key-note")).to_contain_text(asking)
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(key)
        page.keyboard.press("Enter")
    expect(page.locator("#suggestions li")).to_have_count(5)
    page.reload()
    expect(page.locator("#counts dd").first).to_have_text("1")
    assert re.fullmatch(r"http://[\d.:]+/#learner=7", page.url)

    page.get_by_role("button", name="Answer as a trial learner").click()
    page.locator("#suggestions .right").first.click()
    expect(page.locator("#key-note")).to_contain_text("That key only reads")
    page.keyboard.type("sésame")
    page.keyboard.press("Enter")
    page.locator("#suggestions .right").first.click()
    expect_answers(page, 1)


def test_with_no_key_a_form_on_another_site_cannot_overwrite_an_outcome(page, api, url):
    """A plain-text form sends `name=value`, which is JSON if the `=` falls inside a string."""
    study(api, "a=b", [41], outcomes=[1])
    name, value = '{"answers": [{"user_id": "a', 'b", "row_id": 0, "answered_correctly": 0}]}'
    page.goto(f"{url.replace('127.0.0.1', 'localhost')}/healthz")  # to a browser, that is another site
    page.set_content(
        f"<form method=post enctype=text/plain action='{url}/feedback'>"
        f"<input name='{name}' value='{value}'><button>Send</button></form>"
    )
    with page.expect_response("**/feedback") as sent:
        page.get_by_role("button", name="Send").click()
    assert (sent.value.status, outcomes(api, "a=b")) == (403, [1])


@pytest.mark.parametrize(("path", "other"), [("/", "'script'"), ("/docs", "data:")])
def test_the_pages_need_no_key_and_may_load_only_their_own_files(serve, path, other):
    http = serve(api_key="secret")
    reply = http.get(path)
    assert reply.headers["content-type"].startswith("text/html")
    sources = {
        word for rule in reply.headers["content-security-policy"].split("; ") for word in rule.split()[1:]
    }
    assert sources == {"'none'", "'self'", other}
    assert http.get("/static/..%2Fpage.py").status_code == 404


def test_the_docs_show_every_route_and_send_an_example_with_the_key_from_no_other_host(page, serve):
    http = serve(api_key="secret", root_path="/tutor")
    url, paths, requests = str(http.base_url), http.get("/openapi.json").json()["paths"], []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{url}/tutor/docs")
    expect(page.locator(".opblock-summary-path")).to_have_count(sum(map(len, paths.values())))

    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".auth-container input").fill("secret")
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".btn-done").click()
    route = page.locator(".opblock", has=page.locator("[data-path='/next']"))
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text("No answers yet")
    assert f"{url}/tutor/next" in requests
    assert all(one.startswith((url, "data:")) for one in requests)
