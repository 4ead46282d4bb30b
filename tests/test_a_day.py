"""A day of a product with two schools, on two replicas and one Redis, with no command but `serve`."""

from contextlib import ExitStack
from itertools import cycle
from random import Random

import pytest

from edformer import Client
from edformer.errors import Forbidden
from edformer.model.times import now_ms
from tests.harness.redis import Redis, wait_until
from tests.harness.service import Service

SCHOOLS, PUPILS, MORNING = ("north", "south"), 10, now_ms() - 8 * 3_600_000


def test_authors_pupils_and_teachers_share_a_day_and_a_model_that_goes_wrong_is_reported(model_path):
    with ExitStack() as stack:
        store, flags = (
            stack.enter_context(Redis()).url,
            ("--api-key", "key", "--remeasure-seconds", "1", "--cache-mb", "32"),
        )
        replicas = [Service(model_path, store, *flags) for _ in range(2)]
        for replica in replicas:
            stack.push(replica)
        for replica in replicas:
            replica.wait_until_ready()
        urls, dice = cycle(replica.url for replica in replicas), Random(0)
        office, other = offices = [stack.enter_context(Client(next(urls), "key")) for _ in replicas]

        def holder(**scope):
            return stack.enter_context(Client(next(urls), office.token(**scope)["token"]))

        def everywhere(what, holds):
            wait_until(lambda: all(map(holds, offices)), what)

        # Authors add a skill of three questions, and retire one of them.
        office.post_questions(
            {"content_id": one, "tags": ["new"], "title": one} for one in ("half", "polynomials", "typo")
        )
        other.put_skill("new", "Dividing")
        version = office.patch_question("typo", retired=True)["catalogue_version"]
        everywhere("the edits", lambda client: client.model()["catalogue_version"] == version == 3)

        # Each school makes its own class.
        names = {school: [f"{school}-{number}" for number in range(PUPILS)] for school in SCHOOLS}
        for school, own in names.items():
            holder(prefix=f"{school}-", write=True).put_class(f"{school}-7b", own, "7b")
        pupils = {name: holder(user_id=name, write=True) for own in names.values() for name in own}

        def practise(name, minutes, outcome, **narrowed):
            """Gives the answers to as many questions as there are minutes."""
            questions = pupils[name].next(
                name, count=len(minutes), timestamp=MORNING + 60_000 * minutes[0], **narrowed
            )
            return [
                {"user_id": name, "row_id": minute, "timestamp": MORNING + 60_000 * minute}
                | {"content_id": one["content_id"], "answered_correctly": outcome(one)}
                for minute, one in zip(minutes, questions["questions"], strict=True)
            ]

        # Every third pupil is offline for the first lesson, and sends it after the second, twice.
        for number, (name, pupil) in enumerate(pupils.items()):
            first = practise(name, range(6), lambda one: int(dice.random() < one["answered_correctly"]))
            if number % 3:
                pupil.events(first)
            for minutes in range(10, 16), range(16, 22):
                pupil.events(
                    practise(name, minutes, lambda one: int(dice.random() < one["answered_correctly"]))
                )
            pupil.events(
                practise(name, [30, 31], lambda one: int(one["content_id"] == "half"), skills=["new"])
            )
            assert pupil.events(first)["recorded"] == (0 if number % 3 else 6)
            assert [one["row_id"] for one in pupil.history(name)["events"]] == [
                *range(6),
                *range(10, 22),
                30,
                31,
            ]
            assert "typo" not in {one["content_id"] for one in pupil.history(name)["events"]}
        everywhere(
            "the new questions to learn",
            lambda client: (
                client.question("polynomials")["difficulty"] > client.question("half")["difficulty"] + 0.4
            ),
        )
        everywhere("all the answers", lambda client: client.model()["live"]["answers"] == 20 * len(pupils))
        assert other.model()["health"]["status"] == "good"

        # Teachers see their own class, and nothing of the other school.
        for school, rival in SCHOOLS, SCHOOLS[::-1]:
            teacher = holder(class_ids=[f"{school}-7b"])
            assert [one["user_id"] for one in teacher.users()["users"]] == names[school]
            assert [one["user_id"] for one in teacher.class_skills(f"{school}-7b")["learners"]] == names[
                school
            ]
            for client in teacher, pupils[f"{school}-0"]:
                for call, id_ in (client.class_skills, f"{rival}-7b"), (client.history, f"{rival}-0"):
                    with pytest.raises(Forbidden):
                        call(id_)

        # A new release of the product's own app marks every answer as wrong, until someone notices.
        for name, pupil in pupils.items():
            for minute in range(100, 150, 10):
                pupil.events(
                    practise(
                        name,
                        range(minute, minute + 10),
                        lambda one: int(one["answered_correctly"] < 0.5),
                        policy="random",
                    )
                )
        everywhere("the verdict", lambda client: client.model()["health"]["status"] == "failing")
        assert "the model is wrong" in other.model()["health"]["verdict"]
