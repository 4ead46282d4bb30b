"""Two services that share one Redis, each under its own prefix."""

from contextlib import closing
from uuid import uuid4

import pytest

from edformer.client.http import Client
from edformer.errors import NotFound
from edformer.state.exporting import export_logs
from edformer.state.stores.urls import open_store


@pytest.mark.parametrize("prefixes", [("algebra:", "french:"), ("algebra:", "algebra:2:"), ("a", "au")])
def test_a_course_sees_nothing_of_another(serve, shared_redis, prefixes):
    run = uuid4().hex[:8]
    urls = [f"{shared_redis.url}?prefix={run}{prefix}" for prefix in prefixes]
    with Client(str(serve(urls[0]).base_url)) as first, Client(str(serve(urls[1]).base_url)) as second:
        # The same learner, row, stream and group, which in one store would be a conflict.
        for course, own, question in (first, "ada", 1), (second, "bo", 2):
            rows = [{"user_id": learner, "row_id": 1, "content_id": question} for learner in ("both", own)]
            course.predict(rows, stream="term", group_num=1)
        for course, url, own in (first, urls[0], "ada"), (second, urls[1], "bo"):
            assert [user["user_id"] for user in course.users()["users"]] == sorted([own, "both"])
            with closing(open_store(url)) as store:
                assert [one for log in export_logs(store) for one in log.learners] == sorted([own, "both"])
                assert len(list(store.keys("g:"))) == 1
        first.delete_user("both")
        with pytest.raises(NotFound):
            first.user("both")
        assert second.user("both")["events"] == 1
