"""Fixtures that serve the test model in this process, which loads it only once."""

import threading
from contextlib import ExitStack, closing, contextmanager

import httpx
import pytest
import uvicorn

from edformer.model.backends.options import BackendOptions
from edformer.model.folder.contents import read_folder
from edformer.service.settings import Settings
from edformer.state.stores.urls import open_store
from edformer.training.datasets.source import open_log
from edformer.training.evaluation.evaluate import Evaluator
from tests.harness.redis import HOST, free_port, wait_until


@pytest.fixture(scope="session")
def model(model_path):
    """Its cache is shared by all tests, and holds about 140 learners."""
    from edformer.service.engine.model import Model

    return Model(model_path, BackendOptions(cache_bytes=11 << 20))


@pytest.fixture(scope="session")
def held_out(simulated):
    """The simulated test log."""
    return open_log(simulated / "test.csv", simulated / "questions.csv", simulated / "lectures.csv").block(0)


@pytest.fixture(scope="session")
def evaluator(model_path):
    return Evaluator(read_folder(model_path))


@pytest.fixture(scope="session")
def evaluated(evaluator):
    """Gives a log's predictions as `evaluate` makes them."""
    return lambda log: evaluator.predict(log)[1][:, 0]


def app_of(model, store, settings):
    """The real application, with its model loaded."""
    from edformer.service.engine.engine import Engine
    from edformer.service.engine.live import following
    from edformer.service.http.app import create_app
    from edformer.service.http.dispatch import Dispatcher

    engine = Engine(model, store, settings)
    return create_app(Dispatcher(settings, engine.metrics).use(following(engine)))


@contextmanager
def serving(model, store_url, **settings):
    """Gives the URL of the real application, on uvicorn in a thread."""
    chosen = Settings(store=store_url, **{"no_access_log": True, "remeasure_seconds": 0, **settings})
    with (
        closing(open_store(store_url, chosen.store_timeout)) as store,
        running(app_of(model, store, chosen)) as url,
    ):
        yield url


@contextmanager
def still_loading(**settings):
    """The same, for an application that has no model yet."""
    from edformer.service.engine.metrics import Metrics
    from edformer.service.http.app import create_app
    from edformer.service.http.dispatch import Dispatcher

    with running(create_app(Dispatcher(Settings(no_access_log=True, **settings), Metrics()))) as url:
        yield url


@contextmanager
def running(app):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, HOST, port, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started, "uvicorn")
    try:
        yield f"http://{HOST}:{port}"
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def serve(model, tmp_path):
    """Starts a service, by default on a new SQLite file, and gives an httpx client of it."""
    with ExitStack() as stack:

        def start(store_url=f"sqlite:///{tmp_path}/served.db", **settings):
            url = stack.enter_context(serving(model, store_url, **settings))
            return stack.enter_context(httpx.Client(base_url=url, timeout=120))

        yield start


@pytest.fixture
def http(serve, store_url):
    """A service on each store in turn."""
    return serve(store_url)
