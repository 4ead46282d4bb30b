"""Each view shows what the service says."""

import re
from contextlib import closing
from itertools import pairwise
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from edformer.model.blocks import learner_range
from edformer.state.importing import import_log
from edformer.state.stores.urls import open_store
from tests.service.web.driving import (
    DASH,
    DAY,
    HOUR,
    MARKUP,
    TERM,
    percent,
    questions_in,
    skills_of,
    state,
    study,
    titles,
    watch,
    width,
)


def test_it_opens_on_a_list_of_learners_that_is_paged_and_searched(page, api):
    names = [f"list-{number:02}" for number in range(30)]
    for name in names:
        study(api, name, [41], start=TERM)
    page.goto("/")
    shown = page.locator("#learners a")
    expect(shown).to_have_text(
        [str(one["user_id"]) for one in api.get("/users?search=&limit=25").json()["users"]]
    )
    page.get_by_label("Learner id").fill(" list-\t")
    expect(page).to_have_url(re.compile("#search=list-$"))
    for button, expected in ("Next", names[25:]), ("Previous", names[:25]):
        page.get_by_role("button", name=button).click()
        expect(shown).to_have_text(expected)
    expect(page.locator("#learners tr").first.locator("td")).to_have_text(
        ["list-00", "1", "14 Nov 2023, 22:13"]
    )
    shown.nth(3).press("Enter")
    expect(page.get_by_role("heading", name="list-03")).to_be_focused()
    page.go_back()
    expect(page.get_by_label("Learner id")).to_have_value("list-")
    page.get_by_label("Learner id").fill("list-x")
    expect(page.locator("#learners-note")).to_contain_text("id has “list-x”")


def test_a_learners_skills_show_their_evidence_and_choosing_one_filters_the_suggestions(page, api):
    study(api, 7, [*questions_in(api, 3)[:6], *questions_in(api, 5)[:6]], start=0)
    requests = watch(page)
    page.goto("/#learner=7")
    skills = skills_of(api, 7)
    tried = sorted((one for one in skills if one["attempts"]), key=lambda one: -one["low"])[:8]
    page.get_by_label("Order of skills").select_option("strongest")
    expect(page.locator("#counts dd")).to_have_text(["12", "67%", "0", "0", "day 1, 11:00"])
    expect(page.locator("#skills button")).to_have_text([one["name"] for one in tried])
    expect(page.locator("#skills .badge")).to_have_text([one["status"].title() for one in tried])
    expect(page.locator("#skills .evidence")).to_contain_text(
        [f"{one['correct']} of {one['attempts']} right" for one in tried]
    )
    expect(page.locator("#skills .chance")).to_have_text([percent(one["chance"]) for one in tried])
    expect(page.locator("#skills .interval")).to_have_text(
        [f"{percent(one['low'])[:-1]}{DASH}{percent(one['high'])}" for one in tried]
    )
    expect(page.locator("#unseen-title")).to_contain_text(
        f"{sum(not one['attempts'] for one in skills)} unseen"
    )
    expect(page.locator("#unseen")).not_to_contain_text("%")

    shown = page.locator("#suggestions .title")
    expect(shown).to_have_text(titles(api, 7))
    page.locator("#skills").get_by_role("button", name=MARKUP).press("Enter")
    page.get_by_label("Target chance").fill("30")
    chosen = api.post("/next", json={"user_id": 7, "count": 5, "skills": [3], "target": 0.3}).json()[
        "questions"
    ]
    expect(shown).to_have_text([one["title"] for one in chosen])
    expect(page.locator("#suggestions .why")).to_have_text(
        [one["reason"].title() + one["explanation"] for one in chosen]
    )
    page.get_by_role("button", name="All skills").click()
    page.get_by_label("Aim of the questions").select_option("placement")
    expect(shown).to_have_text(titles(api, 7, policy="placement"))
    page.get_by_label("Aim of the questions").select_option("review")
    expect(page.locator("#next-empty")).to_have_text("Nothing is due.")
    expect(page.locator("main img")).to_have_count(0)
    assert {one.url.rpartition("/")[2] for one in requests if one.method != "GET"} == {"next"}


def test_progress_shows_the_skills_as_they_stood_at_earlier_moments(page, api):
    study(api, "term", [question for skill in range(3) for question in questions_in(api, skill)[:5]], start=0)
    page.goto("/#learner=term")
    moments = [skills_of(api, "term", at=2 * HOUR * step) for step in range(1, 8)]
    for column, status in enumerate(["mastered", "due", "learning"], 2):
        expect(page.locator(f"#progress-table td:nth-child({column})")).to_have_text(
            [str(sum(one["status"] == status for one in skills)) for skills in moments]
        )
    page.locator("#skills [data-skill='1']").click()
    states = [next(one for one in skills if one["id"] == 1) for skills in moments]
    expect(page.locator("#progress-table td:nth-child(4)")).to_have_text(
        [f"{one['correct']} of {one['attempts']} right" if one["attempts"] else DASH for one in states]
    )
    expect(page.locator("#progress-chart .band")).to_have_count(sum(one["attempts"] >= 3 for one in states))


def test_the_browsers_clock_is_sent_only_for_a_log_of_dates(page, api):
    now, requests = TERM + 9 * DAY, watch(page)
    page.clock.set_fixed_time(now / 1000)

    def check(learner, at):
        expect(page.locator("#learner-name")).to_have_text(learner)
        expect(page.locator("#suggestions li").first).to_be_visible()
        expect(page.locator("#skills li").first).to_be_visible()
        assert [one.post_data_json["timestamp"] for one in requests if one.method == "POST"][-1] == at
        assert any(one.url.endswith(f"{learner}/skills" + (f"?at={at}" if at else "")) for one in requests)

    for learner, start, at, later in ("dated", TERM, now, now + 7 * DAY), ("counted", 0, None, 7 * DAY):
        study(api, learner, [41], start=start)
        page.goto(f"/#learner={learner}")
        check(learner, at)
        page.locator("#moment").select_option("week")
        check(learner, later)
    study(api, "timeless", [41])
    page.goto("/#learner=timeless")
    check("timeless", None)
    expect(page.locator("#moment")).to_be_hidden()
    expect(page.locator("#progress-note")).to_contain_text("no times")


@pytest.mark.parametrize("pending", [0, 150])
def test_the_moving_means_carry_on_from_the_page_before(page, api, pending):
    """Pending questions part the last page from the answers before it."""
    outcomes = [at * at % 5 % 2 for at in range(110)] + [None] * pending + [0] * 3 + [1, 0] * 48 + [1]
    study(api, f"means-{pending}", [41] * len(outcomes), outcomes)
    answered = [(at, one) for at, one in enumerate(outcomes) if one is not None]
    means = {
        answered[n][0]: sum(one for _, one in answered[n - 9 : n + 1]) / 10 for n in range(9, len(answered))
    }
    page.goto(f"/#learner=means-{pending}")
    for end in range(len(outcomes), 0, -100):
        start = max(0, end - 100)
        expect(page.locator("#history-pager")).to_contain_text(f"Events {start + 1} to {end} of")
        bottom, *_, top = page.eval_on_selector_all(
            "#history-chart .grid", "all => all.map(one => one.y1.baseVal.value)"
        )
        line = page.get_attribute("#history-chart .line.observed", "d")
        drawn = [(bottom - float(y)) / (bottom - top) for y in re.findall(r" ([\d.]+)", line)]
        assert drawn == pytest.approx([means[at] for at in range(start, end) if at in means])
        page.get_by_role("button", name="Earlier").click(force=True)


def test_an_imported_history_is_listed_with_titles_that_are_each_read_once(
    page, api, store_address, held_out
):
    number = min(range(len(held_out.learners)), key=lambda at: abs(len(held_out.history(at)) - 130))
    with closing(open_store(store_address)) as store:
        list(import_log(store, learner_range(held_out, number, number + 1), None))
    learner, requests = held_out.learners[number], watch(page)
    events = api.get(f"/users/{learner}/events?limit=1000").json()["events"]
    named = {one["content_id"]: one["title"] for one in api.get("/questions?limit=1000").json()["questions"]}
    page.goto(f"/#learner={learner}")
    expect(page.locator("#history-note")).to_contain_text("import")
    page.get_by_text("These events as a table").click()
    for button, shown in ("Earlier", events[-100:]), ("Later", events[:-100]), ("Later", events[-100:]):
        expect(page.locator("#events .id")).to_have_text(
            [
                f"Lecture {one['content_id']}" if one["content_type_id"] else named[one["content_id"]]
                for one in shown
            ]
        )
        expect(page.locator("#events td:nth-child(4)")).to_have_text(
            [DASH if one["content_type_id"] else percent(one["prediction"]) for one in shown]
        )
        right = sum(one["answered_correctly"] == 1 for one in shown)
        expect(page.locator("#history-chart .mark.right")).to_have_count(
            2 * right
        )  # in its lane, and the plot
        page.get_by_role("button", name=button).click(force=True)
    asked = [one.url for one in requests if "/questions/" in one.url]
    assert len(asked) == len(set(asked))


def test_odd_and_pasted_ids_are_found_stay_text_and_are_never_writable(page, api):
    contents = [2**53 + 1, MARKUP, 'x":9007199254740993']
    page.goto("/")
    for learner in 2**63 - 1, "a/b?c#d&e=%2F +'", MARKUP, "trial-0123456789abcdef", " padded":
        study(api, learner, contents)
        page.get_by_label("Learner id").fill(learner if learner == " padded" else f"\u00a0{learner} \u200b")
        page.keyboard.press("Enter")
        expect(page.locator("#suggestions li:visible")).to_have_count(5)
        assert page.text_content("#learner-name") == str(learner)
        page.eval_on_selector("#history-table", "table => table.open = true")
        expect(page.locator("#events .id:visible")).to_have_text([f"Question {one}" for one in contents])
        expect(page.locator("#suggestions button, main img")).to_have_count(0)
        expect(page.locator("#erase-trial:visible")).to_have_count(int(str(learner).startswith("trial-")))
        page.get_by_role("link", name="Learners").click()
    page.goto(f"/#learner=%20{2**63 - 1}%0A")
    expect(page).to_have_url(re.compile(f"#learner={2**63 - 1}$"))
    page.goto(f"/#learner={quote(MARKUP)}x")
    expect(page.locator("#learner-panel > .panel-status")).to_have_text(f"There is no learner “{MARKUP}x”.")
    expect(page.locator("#counts")).to_be_hidden()


def test_questions_are_listed_by_skill_and_found_by_id(page, api):
    def listed(**query):
        return [one["title"] for one in api.get("/questions", params=query).json()["questions"]]

    page.goto("/#view=questions")
    shown = page.locator("#questions .title")
    expect(shown).to_have_text(listed(limit=15))
    expect(page.locator("#questions tr", has_text="Retired")).to_contain_text(["id 1 "])
    expect(page.locator("#questions .chance").first).to_have_text(
        percent(api.get("/questions/0").json()["difficulty"])
    )
    page.locator("#questions-pager").get_by_role("button", name="Next").click()
    expect(shown).to_have_text(listed(limit=30)[15:])
    page.locator("#catalogue").get_by_role("button", name=MARKUP).click()
    expect(shown).to_have_text(listed(skill=3, limit=15))
    page.get_by_label("Find a question").fill(" 0 ")
    expect(shown.first).to_have_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_label("Find a question").fill("none")
    expect(page.locator("#questions-note")).to_contain_text("No question has the id “none”")
    page.get_by_label("Find a question").fill(word := listed()[5].split()[0].upper())
    page.get_by_label("Order of questions").select_option("Hardest first")
    expect(shown).to_have_text(listed(search=word, order="hardest", limit=15))


def test_the_model_shows_its_scores_and_live_calibration(page, api):
    study(api, "scored", range(12))
    model = api.get("/model").json()
    page.goto("/#view=model")
    expect(page.locator("#scores")).to_contain_text(f"{model['scores']['new_learners']['auc']:.3f}")
    expect(page.locator("#calibration .mark")).to_have_count(len(model["live"]["calibration"]))
    expect(page.locator("#versions-card")).to_be_hidden()

    expect(page.locator("#verdict")).to_have_text(model["health"]["verdict"])

    old = {"answers": 4, "auc": None, "log_loss": 0.3, "calibration_error": 0.25}
    model["other_versions"] = [{"version": "old", "live": old}]
    page.route("**/model", lambda route: route.fulfill(json=model))
    page.reload()
    expect(page.locator("#versions tr").first).to_contain_text(f"{model['version']}, in use")
    expect(page.locator("#versions tr").last.locator("td")).to_have_text(["old", "4", DASH, "0.300", "0.250"])


def test_thousands_of_skills_are_read_and_shown_in_parts_that_fit_a_phone(page, api):
    names = ["w" * 200, *(f"wide-{number}" for number in range(59))]
    for name in names:
        study(api, name, [41, "q" * 200], start=TERM)
    states = [state(id_, name=f"{'n' * 200} {id_}", chance=0.3, correct=1) for id_ in range(5000)]
    catalogue = [{"id": one["id"], "name": one["name"], "requires": [], "questions": 1} for one in states]
    sizes = []

    def fulfil(route):
        if body := route.request.post_data_json:
            sizes.append(len(body["user_ids"]))
            learners = [{"user_id": id_, "skills": states[:30]} for id_ in body["user_ids"]]
            route.fulfill(json={"learners": learners, "unknown": []})
        elif "/users/" in route.request.url:
            route.fulfill(json={"skills": states})
        else:
            route.fulfill(json={"mastery": 0.8, "max_learners": 500, "skills": catalogue})

    page.route(re.compile(r"/skills(\?.*)?$"), fulfil)
    page.route("**/forecast", lambda route: route.fulfill(json={"learners": [], "unknown": []}))
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"/#learner={names[0]}&skill=4321")
    expect(page.locator("#skills-pager")).to_contain_text("Skills 4,321 to 4,328 of 5,000")
    page.get_by_text("These events as a table").click()
    page.get_by_text("These moments as a table").click()
    expect(page.locator("#events tr:visible")).to_have_count(2)
    assert width(page) == 320
    for address, rows, count in ("search=ww", "#learners tr", 1), ("view=questions", "#catalogue li", 12):
        page.goto(f"/#{address}")
        expect(page.locator(rows)).to_have_count(count)
        assert width(page) == 320

    page.goto("/#view=class&prefix=w")
    expect(page.locator("#class-note")).to_contain_text("only the first 50 learners")
    page.get_by_role("button", name="Add up to 50 more").click()
    expect(page.locator("#class-counts dd").first).to_have_text("60")
    expect(page.locator("#grid tbody td")).to_have_count(20 * 12)
    assert sizes == [10] * 6
    assert width(page) == 320


def test_the_page_and_the_api_description_stay_under_a_sub_path(page, serve):
    """A proxy that strips the sub-path looks the same to the browser."""
    http, requested = serve(root_path="/apps/tutor"), []
    study(http, "nested", [41, 42])
    root = f"{http.base_url}/apps/tutor"
    page.on("request", lambda request: requested.append(request.url))
    page.goto(root)
    page.locator("#learners a").click()
    expect(page.locator("#counts dd").first).to_have_text("2")
    expect(page.locator("#suggestions li").first).to_be_visible()
    links = page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    page.get_by_role("link", name="API").click()
    expect(page.locator("[data-path='/users']")).to_be_visible()
    assert [url for url in [*requested[1:], *links] if not url.startswith(f"{root}/")] == []


def test_learners_are_found_by_any_word_and_listed_with_numbers_in_order(page, api, monkeypatch):
    for name in "Ann Lee", "José Núñez", "desk 100", "desk 9", "Desk 10":
        study(api, name, [41])
    page.goto("/")
    for typed, found in [
        *(("ann", ["Ann Lee"]), ("Lee", ["Ann Lee"]), ("nunez Jose", ["José Núñez"])),
        ("desk", ["desk 9", "Desk 10", "desk 100"]),
    ]:
        page.get_by_label("Learner id").fill(typed)
        expect(page.locator("#learners a:visible")).to_have_text(found)
    monkeypatch.setattr("edformer.state.directory.MOST_SEARCHED", 3)
    page.get_by_label("Learner id").fill("desk 1")
    expect(page.locator("#learners a:visible")).to_have_text(["desk 100"])
    page.get_by_label("Learner id").fill("1.23457E+11")
    page.keyboard.press("Enter")
    expect(page.locator("#learners-panel")).to_contain_text("That cannot be a learner")


def test_back_and_reload_keep_the_page_of_a_list_the_target_and_the_filter(page, api):
    names = [f"kept-{number}" for number in range(30)]
    for name in names:
        study(api, name, [41])
    page.goto("/#search=kept-")
    page.get_by_role("button", name="Next").click()
    page.get_by_role("link", name="kept-27").click()
    page.get_by_label("Target chance").fill("30")
    page.locator("#skill-filter").fill("img")
    page.get_by_label("Order of skills").select_option("name")
    for leave in page.reload, lambda: (page.goto("/#learner=kept-1"), page.go_back()):
        leave()
        expect(page.locator("#suggestions .title:visible")).to_have_text(titles(api, "kept-27", target=0.3))
        expect(page.locator("#skill-filter")).to_have_value("img")
        expect(page.get_by_label("Order of skills")).to_have_value("name")
    for come_back in page.go_back, page.reload:
        come_back()
        expect(page.locator("#learners a:visible")).to_have_text(names[25:])
    page.get_by_role("button", name="Previous").click()
    expect(page.locator("#learners a:visible")).to_have_text(names[:25])


def test_progress_starts_at_each_skills_first_answers_however_early_they_were(page, api):
    study(api, "riser", (questions_in(api, 3) * 9)[:60], [0] * 3 + [1] * 45 + [1, 0] * 6, start=0)
    judged = sorted(
        (one for one in skills_of(api, "riser") if one["attempts"] >= 3), key=lambda one: -one["change"]
    )
    [own] = [one for one in judged if one["id"] == 3]
    page.goto("/#learner=riser&skill=3")
    expect(page.locator("#changes .note")).to_have_text(
        [f"{percent(one['chance'] - one['change'])} to {percent(one['chance'])}" for one in judged[:6]]
    )
    mean = sum(one["change"] for one in judged) / len(judged)
    expect(page.locator("#progress-total")).to_contain_text(f"+{percent(mean)[:-1]} points")
    expect(page.locator("#progress-chart .mark.pending")).to_contain_text(
        percent(own["chance"] - own["change"])
    )
    first, *_, last = map(float, re.findall(r" ([\d.]+)", page.get_attribute(".line.trend", "d")))
    assert first > last + 50  # further down the page


def test_what_needs_work_is_what_is_stuck_and_then_what_is_lowest(page, api):
    study(api, "needy", [41])
    states = [state(0, "due", chance=0.76), state(1, chance=0.55), state(2, chance=0.6, stuck=True)]
    page.route("**/needy/skills", lambda route: route.fulfill(json={"skills": states}))
    page.goto("/#learner=needy")
    expect(page.locator("#skills .badge")).to_have_text(["Stuck", "Learning", "Due"])


def test_on_a_phone_a_choice_comes_into_sight_and_tab_goes_down_the_page(page, api):
    study(api, "phone", range(40), start=TERM)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto("/#learner=phone")
    page.locator("#skills button").first.press("Enter")
    expect(page.locator("#chosen-skill")).to_be_in_viewport()
    page.get_by_text("These events as a table").click()
    expect(page.locator("#events td:nth-child(3)").first).to_have_text(
        "14 Nov 2023, 22:13", use_inner_text=True
    )
    expect(page.locator("#events td:nth-child(3)").first).to_be_visible()
    assert width(page) == 360

    page.get_by_role("button", name="Answer as a trial learner").click()
    expect(page.locator("#suggestions .right").first).to_be_visible()
    page.locator("#start-trial").focus()
    tops = []
    for _ in range(25):
        tops.append(page.evaluate("document.activeElement.getBoundingClientRect().top + scrollY"))
        page.keyboard.press("Tab")
    assert all(later > earlier - 15 for earlier, later in pairwise(tops))
    assert page.locator("#next").bounding_box()["y"] < page.locator("#skills-card").bounding_box()["y"]
