import pytest


def event(row_id, user_id=7, content_id=41, **more):
    return {"row_id": row_id, "user_id": user_id, "content_id": content_id, "answered_correctly": 1} | more


def post(http, route, **body):
    reply = http.post(route, json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def history(http, name, user_id=7):
    return [one[name] for one in http.get(f"/users/{user_id}/events").json()["events"]]


def counted(http, name):
    [line] = [line for line in http.get("/metrics").text.splitlines() if line.startswith(f"edformer_{name} ")]
    return float(line.split()[1])


def test_events_are_recorded_once_and_a_repeat_fills_only_a_pending_outcome(http):
    post(http, "/predict", rows=[event(1, answered_correctly=None)])
    lectures = [event(n, content_type_id=1, answered_correctly=none) for n, none in [(3, -1), (4, None)]]
    events = [event(1), event(2, user_answer=3, unknown_field="ignored"), *lectures, event(None, "bo")]
    assert post(http, "/events", events=events) == {"recorded": 4, "duplicates": 1}
    assert history(http, "answered_correctly") == [1, 1, None, None]
    assert history(http, "served") == [True, True, False, False]
    assert history(http, "row_id", "bo")[0].startswith("auto-")

    served, repeat = history(http, "prediction"), event(2, answered_correctly=0, user_answer=1)
    assert post(http, "/events", events=[repeat]) == {"recorded": 0, "duplicates": 1}
    assert post(http, "/events", events=[]) == {"recorded": 0, "duplicates": 0}
    assert (history(http, "answered_correctly")[:2], history(http, "user_answer")[1]) == ([1, 1], 3)
    assert history(http, "prediction") == served
    assert http.get("/model").json()["live"]["answers"] == counted(http, "predictions_total") == 3


def test_a_bad_event_is_named_and_nothing_of_its_request_is_recorded(serve):
    http = serve(max_rows=3)
    post(http, "/events", events=[event(1), event(2, content_type_id=1, answered_correctly=-1)])
    for bad, status, field, words in [
        (event(9, answered_correctly=None), 422, "answered_correctly", "must be 0 or 1 for a question"),
        (event(9, answered_correctly=-1), 422, "answered_correctly", "/predict"),
        (event(9, answered_correctly=2), 422, "answered_correctly", "less than or equal to 1"),
        (event(9, content_type_id=1), 422, "answered_correctly", "lecture"),
        (event(9, elapsed_time=-1), 422, "elapsed_time", "greater than or equal to 0"),
        (event(9, user_answer=64), 422, "user_answer", "less than 64"),
        (event(9, prior_group_answers_correct=[1]), 422, "prior_group_answers_correct", "/feedback"),
        (event("9" * 300), 422, "row_id", "the limit is 256"),
        (event(9, "7" * 300), 422, "user_id", "the limit is 256"),
        (event(1, content_id=42), 409, "row_id", "other content"),
        (event(2), 409, "row_id", "other content"),
    ]:
        reply = http.post("/events", json={"events": [event(1, "bo"), event(1, answered_correctly=0), bad]})
        assert (reply.status_code, reply.json()["field"]) == (status, f"events[2].{field}")
        assert words in reply.json()["error"]
    reply = http.post("/events", json={"events": [event(n, "bo") for n in range(4)]})
    assert (reply.status_code, reply.json()["field"]) == (413, "events")
    assert history(http, "answered_correctly") == [1, None]
    assert http.get("/users/bo").status_code == 404


def test_trial_answers_are_recorded_but_stay_out_of_the_live_scores(serve):
    http = serve()
    post(http, "/predict", rows=[event(1, answered_correctly=None)])
    post(http, "/events", events=[event(1), event(2)], trial=True)
    assert history(http, "answered_correctly") == [1, 1]
    assert http.get("/model").json()["live"]["answers"] == 0


def test_the_time_spent_counts_for_the_next_question_unless_that_brings_its_own(serve):
    http = serve()

    def chances(user_id, **moment):
        [ranked] = post(http, "/rank", user_id=user_id, candidates=[42], **moment)["ranking"]
        asked = event(2, user_id, 42, answered_correctly=None, **moment)
        [served] = post(http, "/predict", rows=[asked])["predictions"]
        return [ranked["answered_correctly"], served["answered_correctly"]]

    post(
        http,
        "/events",
        events=[event(1, "by event", elapsed_time=90_000), event(1, "none"), event(1, "told")],
    )
    post(http, "/events", events=[event(1, "overruled", elapsed_time=1000)])
    post(http, "/predict", rows=[event(1, "by feedback", answered_correctly=None)])
    post(http, "/feedback", answers=[event(1, "by feedback", elapsed_time=90_000)])
    expected = pytest.approx(chances("told", prior_question_elapsed_time=90_000), abs=1e-6)
    assert chances("by event") == expected
    assert chances("by feedback") == expected
    assert chances("overruled", prior_question_elapsed_time=90_000) == expected
    assert chances("none") != expected
