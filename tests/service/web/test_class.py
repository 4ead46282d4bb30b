"""What a teacher can learn of a class, and take away."""

import csv

import pytest
from playwright.sync_api import expect

from tests.service.web.driving import DAY, MARKUP, TERM, percent, questions_in, skills_of, state, study, watch


def test_a_class_shows_each_learners_skills_and_who_is_struggling(page, api):
    names = [f"form-{number:02}" for number in range(23)]  # more than the service takes in one request
    for name in names:
        study(api, name, questions_in(api, 3)[2:10], [int(name != "form-21")] * 8, start=0)
    study(api, "formless", [41])
    page.goto("/#search=form-")
    page.get_by_role("link", name="See them as a class").click()
    expect(page.locator("#class-counts dd")).to_have_text(["23", "0", "1", "0"])
    expect(page.locator("#class-moment")).to_be_hidden()
    expect(page.locator("#struggling b")).to_have_text(["form-21"])
    page.locator("#grid-filter").fill("IMG")
    page.locator("#grid-rows").get_by_role("button", name="Next").click()
    expect(page.locator("#grid thead th")).to_have_text([MARKUP])
    expect(page.locator("#grid tbody th")).to_have_text(names[20:])
    expect(page.locator("#grid tbody td")).to_contain_text(
        [percent(one["chance"]) for name in names[20:] for one in skills_of(api, name) if one["id"] == 3]
    )

    page.get_by_text("Or paste a list of ids").click()
    page.get_by_placeholder("One id a line").fill(" form-21 \n\nformless\t\nnobody\nform-21")
    expect(page.locator("#grid tbody th")).to_have_text(["form-21", "formless"])
    expect(page.locator("#class-note")).to_have_text("Not found: “nobody”.")
    page.locator("#struggling b a").click()
    expect(page.locator("#learner-name")).to_have_text("form-21")


def test_a_class_says_what_is_due_and_counts_as_struggling_only_those_weak_in_half(page, api):
    weak, faded = state(2, chance=0.4, correct=1), state(3, chance=0.4, correct=4)
    unsure = state(4, chance=0.2, attempts=2, correct=0)
    now = TERM + 30 * DAY
    skills = {
        "due-a": [state(0, "due", due=now - DAY), state(1, "mastered", due=now + 6 * DAY), weak, unsure],
        "due-b": [state(0, "due", due=now - DAY), state(1, "mastered", due=now + 8 * DAY), weak, faded],
        "due-c": [state(0, "mastered", due=now + DAY), weak, unsure],
    }
    for name in skills:
        study(api, name, [41], start=TERM)
    skills = {name: [one | {"last_time": TERM} for one in own] for name, own in skills.items()}
    reply = {"learners": [{"user_id": id_, "skills": own} for id_, own in skills.items()], "unknown": []}
    page.route(
        "**/skills", lambda route: route.fulfill(json=reply) if route.request.post_data else route.fallback()
    )
    page.clock.set_fixed_time(now / 1000)
    with page.expect_request(lambda request: '"at"' in (request.post_data or "")) as sent:
        page.goto("/#view=class&prefix=due-")
    assert sent.value.post_data_json == {"user_ids": list(skills), "at": now}
    expect(page.locator("#class-counts dd")).to_have_text(["3", "0", "1", "2"])
    expect(page.locator("#struggling li")).to_have_text(["due-cSkill 2 (1 of 4 right)1 of 2 skills"])
    expect(page.locator("#due .badge")).to_have_text(["2 due", "1 soon", "1 soon"])
    expect(page.locator("#due .note")).to_have_text(["due-a, due-b, due-c", "due-a"])
    page.locator("#due a").last.click()
    expect(page.locator("#unseen [aria-pressed=true]")).to_have_attribute("data-skill", "1")


@pytest.fixture(scope="module")
def room(api):
    """Six learners are stuck in skill 3, room-10 has risen in it, and all do well in skill 5."""
    own = {
        skill: [
            one["content_id"]
            for one in api.get(f"/questions?skill={skill}").json()["questions"]
            if one["tags"] == [skill]
        ]
        for skill in (3, 5)
    }
    names = [f"room-{number}" for number in range(1, 31)]
    for number, name in enumerate(names, 1):
        outcomes = [0] * 12 if number > 24 else [0] * 3 + [1] * 9 if number == 10 else [1, 1, number % 2] * 4
        study(api, name, [*(own[3] * 9)[:12], *(own[5] * 9)[:4]], [*outcomes, 1, 1, 1, 1], start=TERM)
    return names


def test_a_teacher_sees_who_is_stuck_what_to_reteach_who_improved_and_who_may_fail(page, api, room):
    page.goto("/#view=class&prefix=room-&moment=last")
    expect(page.locator("#stuck b")).to_have_text(room[24:29])
    expect(page.locator("#reteach b")).to_have_text([MARKUP])
    expect(page.locator("#reteach .badge")).to_have_text("6 of 30 need help")
    page.locator("#reteach").get_by_role("button", name="and 3 more").click()
    expect(page.locator("#reteach a")).to_have_text(room[24:])
    expect(page.locator("#improved li").first).to_contain_text(f"room-10{MARKUP} (")

    page.get_by_text("The test covers 2 skills").click()
    page.get_by_role("button", name="Untick all").click()
    page.get_by_label(MARKUP, exact=True).check()
    page.get_by_label("Pass mark").select_option("70%")
    said = [
        api.post("/forecast", json={"user_id": id_, "skills": [3], "pass_mark": 0.7}).json() for id_ in room
    ]
    lowest = sorted(one["chance_to_pass"] for one in said)[:8]
    for _ in "before a reload", "after it":
        expect(page.locator("#forecast .chance:visible")).to_have_text(list(map(percent, lowest)))
        expect(page.locator("#forecast li:has(.weak) a")).to_contain_text(room[24:])
        page.reload()


def test_the_grid_sorts_by_a_skill_and_prints_whole(page, api, room):
    page.goto("/#view=class&prefix=room-&moment=last")
    expect(page.locator("#grid tbody th")).to_have_text(room[:20])
    page.locator("#grid").get_by_role("button", name=MARKUP).press("Enter")
    expect(page.locator("#grid tbody th")).to_have_text(
        sorted(room, key=lambda id_: skills_of(api, id_)[3]["chance"])[:20]
    )
    expect(page.locator("#grid [aria-sort=ascending] button")).to_be_focused()

    page.set_viewport_size({"width": 700, "height": 1000})  # about what A4 has between its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    for selector, count in (
        ("#grid tbody td", 30 * 20),
        ("#stuck li", 6),
        ("#reteach a", 6),
        ("#forecast li", 30),
    ):
        expect(page.locator(selector)).to_have_count(count)
    assert page.eval_on_selector_all(
        "#grid td", "all => all.every(one => one.getBoundingClientRect().right <= 700)"
    )
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(page.locator("#grid tbody td")).to_have_count(20 * 12)


def test_a_download_has_every_learner_and_its_cells_stay_text(page, api):
    names = {"007": "'007", "=1+1": "'=1+1", '@Zoë, "Z"': '\'@Zoë, "Z"', "3/4": "'3/4", "12": "12"}
    for name in names:
        study(api, name, questions_in(api, 3)[:1] * 10, [0] * 10)
    page.goto("/#view=class&ids=12")
    page.get_by_placeholder("One id a line").fill("\n".join(names))
    expect(page.locator("#class-counts dd").first).to_have_text("5")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download").click()
    with saved.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["Learner"] for row in rows} == set(names.values())
    assert {row[MARKUP] for row in rows} == {percent(skills_of(api, "12")[3]["chance"])}
    assert all(MARKUP in row["Stuck in"] for row in rows)


def test_ids_are_found_however_they_were_pasted(page, api):
    for name in 101, 102, 103, 104, "Lee, Ann", "Bo Ek":
        study(api, name, [41])
    page.goto("/#view=class&ids=101,102")
    expect(page.locator("#grid tbody th")).to_have_text(["101", "102"])
    for pasted, found, note in [
        ("101, 102,\n103;104", ["101", "102", "103", "104"], ""),
        ("101 103 999", ["101", "103"], "Not found: “999”."),
        ("101,102\n103,104", ["101", "102", "103", "104"], ""),
        ("Lee, Ann\nBo Ek\nCy Do", ["Bo Ek", "Lee, Ann"], "Not found: “Cy Do”."),
        ("Bo Ek, 101", ["101", "Bo Ek"], ""),
        ("101\t103\n102\t104", ["101", "102"], "The ids were taken from column 1."),
        ("Ann Lee\t103\nCy\t104", ["103", "104"], "The ids were taken from column 2."),
        ('"Lee, Ann",7b\nBo Ek,7b', ["Bo Ek", "Lee, Ann"], "The ids were taken from column 1."),
        ("101,104\n102,55\n103,70", ["101", "102", "103"], "The ids were taken from column 1."),
    ]:
        page.get_by_placeholder("One id a line").fill(pasted)
        expect(page.locator("#grid tbody th:visible")).to_have_text(found)
        expect(page.locator("#class-note")).to_have_text(note)


def test_each_learner_is_shown_at_a_moment_of_their_own_clock_however_the_class_is_given(page, api):
    for name, start in ("mixed-a", 0), ("mixed-b", 0), ("mixed-c", TERM):
        study(api, name, [41], start=start)
    page.clock.set_fixed_time((TERM + DAY) / 1000)
    for given in "prefix=mixed-", "ids=mixed-c%0Amixed-a%0Amixed-b":
        requests = watch(page)
        page.goto(f"/#view=class&{given}")
        expect(page.locator("#forecast li:visible")).to_have_count(3)
        bodies = [one.post_data_json for one in requests if one.method == "POST"]
        timed = [
            (body["user_ids"], time) for body in bodies if (time := body.get("at") or body.get("timestamp"))
        ]
        assert timed == [(["mixed-c"], TERM + DAY)] * 2


def test_a_class_is_saved_edited_and_deleted(page, api, room):
    page.goto("/#view=class&ids=room-1,room-2")
    expect(page.locator("#grid tbody th")).to_have_text(room[:2])
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.get_by_role("button", name="Save the class").click()
    expect(page.locator("#message")).to_contain_text("is saved, with 2 learners")
    page.reload()
    expect(page.locator("#class-choice :checked")).to_have_text(f"{MARKUP} (2)")
    page.get_by_text("Edit this class").click()
    page.get_by_placeholder("One id a line").fill("room-2\nroom-3\nnot yet here")
    expect(page.locator("#grid tbody th:visible")).to_have_text(room[1:3])
    page.get_by_role("button", name="Save the class").click()
    expect(page.locator("#message")).to_contain_text("is saved, with 3 learners")
    [saved] = api.get("/classes").json()["classes"]
    assert api.get(f"/classes/{saved['class_id']}").json()["user_ids"] == [*room[1:3], "not yet here"]
    expect(page.locator("#grid tbody th:visible")).to_have_text(room[1:3])
    page.get_by_text("Edit this class").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete the class").click()
    expect(page.locator("#message")).to_have_text("The class was deleted.")
    assert api.get("/classes").json() == {"classes": []}


def test_a_teachers_link_opens_their_classes_and_no_others(page, serve):
    http = serve(api_key="key")
    http.headers["authorization"] = "Bearer key"
    for name in "7a", "7b", "Ünter":
        study(http, f"of {name}", [41])
        http.put(f"/classes/{name}", json={"user_ids": [f"of {name}"]})
    token = http.post("/tokens", json={"class_ids": ["7b", "Ünter"]}).json()["token"]
    page.goto(f"{http.base_url}/#token={token}")
    expect(page.locator("#grid tbody th")).to_have_text(["of 7b"])
    assert token not in page.url
    expect(page.locator("#class-choice option")).to_have_text(["7b (1)", "Ünter (1)"])
    expect(page.locator("#start-trial:visible, #class-list:visible")).to_have_count(0)
    page.get_by_label("Saved class").select_option("Ünter")
    expect(page.locator("#grid tbody th:visible")).to_have_text(["of Ünter"])
    page.get_by_role("link", name="Learners").click()
    expect(page.locator("#learners a")).to_have_text(["of 7b", "of Ünter"])
    page.goto(f"{http.base_url}/#learner=of 7a")
    expect(page.locator("#learner-panel > .panel-status")).to_contain_text("not among what you may see")
