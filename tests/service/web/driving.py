"""What the tests of the page do to the service and to the browser."""

from itertools import groupby

DASH = "\N{EN DASH}"
MARKUP = "<img src=x onerror=\"document.title='hacked'\">"
HOUR, DAY = 3_600_000, 86_400_000
TERM = 1_700_000_000_000  # 14 November 2023, 22:13 UTC


def study(api, learner, questions, outcomes=None, start=None):
    """By default every third answer is wrong. None is pending. With a `start`, they are an hour apart."""
    events = [
        {
            "user_id": learner,
            "row_id": at,
            "content_id": id_,
            "answered_correctly": int(at % 3 > 0) if outcomes is None else outcomes[at],
            "timestamp": None if start is None else start + at * HOUR,
        }
        for at, id_ in enumerate(questions)
    ]
    for answered, run in groupby(events, lambda event: event["answered_correctly"] is not None):
        path, field = ("/events", "events") if answered else ("/predict", "rows")
        api.post(path, json={field: list(run), "verbatim": True})  # so that a learner may have an untidy id


def percent(share):
    return f"{int(100 * share + 0.5)}%"


def titles(api, learner, **fields):
    """Of the questions that the page should suggest."""
    reply = api.post("/next", json={"user_id": learner, "count": 5, **fields}).json()
    assert reply["questions"]
    return [question["title"] for question in reply["questions"]]


def watch(page):
    """A list that gains each request that the page's scripts make from now on."""
    requests = []
    page.on("request", lambda request: request.resource_type == "fetch" and requests.append(request))
    return requests


class Hold:
    """Keeps requests from the service until they are released."""

    def __init__(self, page, pattern):
        self._page, self._routes, self._holding = page, [], True
        page.route(pattern, lambda route: self._routes.append(route) if self._holding else route.fallback())

    def wait_for(self, count):
        for _ in range(6000):
            if len(self._routes) >= count:
                return
            self._page.wait_for_timeout(10)
        raise AssertionError(f"{len(self._routes)} of {count} requests came")

    def release(self):
        """The latest goes first, so that an older reply would land on top of it."""
        self._holding = False
        for route in reversed(self._routes):
            route.fallback()


def width(page):
    return page.evaluate("document.documentElement.scrollWidth")


def skills_of(api, learner, **query):
    return api.get(f"/users/{learner}/skills", params=query).json()["skills"]


def questions_in(api, skill):
    return [one["content_id"] for one in api.get("/questions", params={"skill": skill}).json()["questions"]]


def state(id_, status="learning", **fields):
    numbers = {
        "chance": 0.7,
        "low": 0.6,
        "high": 0.8,
        "attempts": 4,
        "correct": 3,
        "stuck": False,
        "change": 0,
    }
    return {"id": id_, "name": None, "status": status, **numbers, "last_time": 0, "due": None, **fields}
