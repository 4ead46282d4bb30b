import asyncio
import threading
from contextlib import closing

import httpx
import pytest

from edformer.service.engine.engine import Engine
from edformer.service.engine.live import Live
from edformer.service.http.app import create_app
from edformer.service.http.dispatch import Dispatcher
from edformer.service.settings import Settings
from edformer.state.stores.urls import open_store


@pytest.mark.parametrize(
    ("path", "body", "call"),
    [
        ("/predict", {"rows": [{"user_id": 7, "content_id": 1}]}, "score"),
        ("/rank", {"user_id": 7, "candidates": [1]}, "score_candidates"),
        ("/rank", {"user_id": 7, "candidates": list(range(500))}, "score_candidates"),
    ],
    ids=["a change", "a query", "a large query"],
)
def test_work_that_does_not_end_shows_its_age(model, tmp_path, monkeypatch, path, body, call):
    began, going, real = threading.Event(), threading.Event(), getattr(model.runner, call)

    def stalled(*arguments):
        began.set()
        assert going.wait(60)
        return real(*arguments)

    async def ages(app):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http:
            reply = asyncio.create_task(http.post(path, json=body))
            await asyncio.to_thread(began.wait, 60)
            await asyncio.sleep(0.05)
            during = dispatcher.running_for()
            going.set()
            (await reply).raise_for_status()
            return during, dispatcher.running_for()

    monkeypatch.setattr(model.runner, call, stalled)
    with closing(open_store(f"sqlite:///{tmp_path}/db")) as store:
        engine = Engine(model, store, Settings(no_access_log=True))
        dispatcher = Dispatcher(engine.settings, engine.metrics).use(Live(engine))
        during, after = asyncio.run(ages(create_app(dispatcher)))
    assert during >= 0.05
    assert after == 0
