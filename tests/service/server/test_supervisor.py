"""`edformer serve` as real processes. Starting a worker is slow, so tests share two services."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np
import orjson
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from edformer.client.http import Client
from edformer.client.replay import replay
from edformer.model.events import QUESTION, Log
from edformer.model.folder.contents import read_folder
from tests.harness.redis import HOST, wait_until
from tests.harness.service import START_SECONDS, Service
from tests.harness.traffic import Traffic
from tests.harness.wire import head

ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}  # as on many Intel processors, where TensorFlow then prints banners
HANG = "--hang-seconds", "2"
FEW_FILES = "sh", "-c", 'ulimit -Sn 64 && ulimit -Hn 512 && exec "$@"', "sh"


@pytest.fixture(scope="module")
def watched(baby, tmp_path_factory):
    return shutil.copytree(baby, tmp_path_factory.mktemp("watched") / "model")


@pytest.fixture(scope="module")
def pair(watched):
    with Service(
        watched, f"sqlite:///{watched.parent}/db", "--workers", "2", "--no-cache", env=ONEDNN
    ) as service:
        yield service


@pytest.fixture(scope="module")
def unwatched(baby, tmp_path_factory):
    return shutil.copytree(baby, tmp_path_factory.mktemp("unwatched") / "model")


@pytest.fixture(scope="module")
def restartable(unwatched):
    store, flags = f"sqlite:///{unwatched.parent}/db", ("--no-watch", "--no-cache", *HANG)
    with Service(unwatched, store, *flags, wrapper=FEW_FILES) as service:
        yield service


@pytest.fixture
def single(restartable):
    """One worker. A test may leave it ended."""
    if restartable.process.poll() is not None:
        restartable.start()
    restartable.wait_until_ready()
    return restartable


def truncate(name):
    return lambda folder: os.truncate(folder / name, (folder / name).stat().st_size // 2)


def configure(**changes):
    def change(folder):
        config = folder / "config.json"
        config.write_bytes(orjson.dumps(orjson.loads(config.read_bytes()) | changes))

    return change


def make_unreadable(folder):
    (folder / "vocabulary.json").unlink()
    (folder / "vocabulary.json").mkdir()


def install(model, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(model, folder)


def version(service):
    return httpx.get(f"{service.url}/model").json()["version"]


def total(service, counter, **labels):
    families = text_string_to_metric_families(httpx.get(f"{service.url}/metrics").text)
    (family,) = (one for one in families if one.name == f"edformer_{counter}")
    return sum(sample.value for sample in family.samples if labels.items() <= sample.labels.items())


def beginnings(log):
    """The first half of each history, or so, ending with a whole container."""
    histories = [log.history(learner) for learner in range(len(log.learners))]
    halves = [h[: np.argmax(h["container"] == h["container"][len(h) // 2])] for h in histories]
    kept = [(learner, half) for learner, half in zip(log.learners, halves, strict=True) if len(half)]
    offsets = np.cumsum([0, *(len(half) for _, half in kept)])
    return Log([learner for learner, _ in kept], offsets, np.concatenate([h for _, h in kept]), log.names)


def half_sent(service, learner):
    """Starts a request, and gives the function that finishes it and gives its status."""
    body = orjson.dumps({"rows": [{"user_id": learner, "content_id": 1}]})
    connection = HTTPConnection(HOST, service.port, timeout=60)
    connection.request("GET", "/healthz")  # so that a worker has accepted the connection
    connection.getresponse().read()
    connection.request("POST", "/predict", body[:10], {"content-length": str(len(body))})

    def finish():
        with closing(connection):
            connection.send(body[10:])
            return connection.getresponse().status

    return finish


def refuses(service):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, service.port)) != 0


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def assert_only_json(service):
    assert all(orjson.loads(line).keys() >= {"time", "level", "message", "pid"} for line in service.stderr())


def assert_alive_but_not_ready(service):
    assert httpx.get(f"{service.url}/healthz", timeout=60).status_code == 200
    for reply in httpx.get(f"{service.url}/readyz"), httpx.post(f"{service.url}/predict", json={"rows": []}):
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert "loading" in reply.json()["error"]


def test_metrics_and_logs_cover_both_workers(pair):
    def logged():
        return {
            line["request_id"]: line["pid"] for line in pair.log("request") if line["route"] == "/predict"
        }

    before, workers = total(pair, "predictions"), pair.serving()
    for number, worker in enumerate(workers):
        other = workers[1 - number]
        other.suspend()
        try:
            rows = [{"user_id": "counted", "content_id": 1}] * (3 + number)
            httpx.post(f"{pair.url}/predict", json={"rows": rows}, headers={"x-request-id": f"to-{number}"})
        finally:
            other.resume()
        wait_until(lambda id_=f"to-{number}": id_ in logged(), "the request's line")
        assert logged()[f"to-{number}"] == worker.pid
    assert [total(pair, "predictions") - before for _ in range(4)] == [7] * 4
    assert_only_json(pair)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (truncate("weights.safetensors"), "weights.safetensors is damaged"),
        (truncate("catalogue.json"), "catalogue.json is damaged"),
        (configure(format_version=999), "format version 999"),
        (make_unreadable, "vocabulary.json"),
        (shutil.rmtree, "not a model folder"),
    ],
    ids=["truncated", "bad JSON", "newer", "unreadable", "missing"],
)
def test_a_broken_folder_leaves_the_old_model_serving(pair, watched, baby, damage, cause):
    old, workers, refused = version(pair), pair.serving(), len(pair.log("the old model"))
    with Traffic(pair.port, (0.1,)) as traffic:
        install(baby, watched)
        damage(watched)
        wait_until(lambda: time.sleep(0.2) or pair.log("the old model")[refused:], "a refusal", START_SECONDS)
    message = pair.log("the old model")[refused]["message"]
    assert cause in message
    assert str(watched) in message
    assert not traffic.failures
    assert set(traffic.answered) == {old}
    assert set(pair.workers()) == set(workers)


def test_a_changed_folder_is_swapped_in_with_no_failed_request(
    pair, watched, model_path, held_out, evaluated
):
    old, workers, new = version(pair), pair.serving(), read_folder(model_path).version
    with Client(pair.url, retry_seconds=0) as client:
        replay(client, beginnings(held_out), 40)
    idle = [HTTPConnection(HOST, pair.port, timeout=60) for _ in range(20)]
    for connection in idle:
        connection.connect()
    finish = half_sent(pair, "slow")

    with Traffic(pair.port) as traffic:
        install(model_path, watched)
        wait_until(lambda: traffic.failures or traffic.answered[new], "the swap", START_SECONDS)
        assert finish() == 200
        pair.wait_until_serving(new, 2)
    assert (traffic.failures, pair.serving()) == ([], workers)
    assert set(traffic.answered) == {old, new}
    for connection in idle:
        with closing(connection):
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200

    questions = held_out.events["kind"] == QUESTION
    with Client(pair.url, retry_seconds=0) as client:
        served = replay(client, held_out, 40)
    np.testing.assert_allclose(served[questions], evaluated(held_out)[questions], atol=1e-5)
    assert_only_json(pair)


def record(service, answers):
    events = [{"user_id": "scored", "content_id": 1, "answered_correctly": 1}] * answers
    httpx.post(f"{service.url}/events", json={"events": events}).raise_for_status()


def test_with_no_watch_only_sighup_swaps_and_live_scores_are_kept_by_version(single, unwatched):
    old = version(single)
    record(single, 3)
    before = httpx.get(f"{single.url}/model").json()["live"]
    configure(version="renamed")(unwatched)
    time.sleep(3)  # a watcher would have ordered a swap
    assert not single.log("loading a model")
    with Traffic(single.port) as traffic:
        single.process.send_signal(signal.SIGHUP)
        wait_until(lambda: traffic.failures or traffic.answered["renamed"], "the new model to answer")
    assert not traffic.failures
    assert set(traffic.answered) == {old, "renamed"}

    record(single, 2)
    described = httpx.get(f"{single.url}/model").json()
    assert (before["answers"], described["live"]["answers"]) == (3, 2)
    assert described["other_versions"] == [{"version": old, "live": before}]
    assert total(single, "live_answers") == 5
    assert [total(single, "live_answers", model_version=one) for one in (old, "renamed")] == [3, 2]


def test_a_killed_worker_is_replaced_even_if_the_folder_has_gone(single, unwatched):
    old, (worker,) = version(single), single.serving()
    aside = unwatched.rename(unwatched.with_name("aside"))
    try:
        worker.kill()
        wait_until(lambda: not worker.is_running(), "the worker to end")
        assert_alive_but_not_ready(single)
        single.wait_until_ready()
    finally:
        aside.rename(unwatched)
    assert version(single) == old
    assert single.log("worker died")[-1]["exit_code"] == -signal.SIGKILL


def test_a_replacement_takes_no_request_until_it_is_warm_while_another_worker_serves(pair):
    (first, _), expected = pair.serving(), version(pair)
    first.kill()
    statuses = set()
    while first.is_running() or len(pair.serving()) < 2:
        with suppress(httpx.RemoteProtocolError, httpx.ReadError):  # the worker that died had accepted it
            statuses.add(httpx.get(f"{pair.url}/readyz").status_code)
    assert (statuses, pair.versions()) == ({200}, [expected] * 2)


def test_more_connections_than_files_keep_nobody_out(single, wire):
    assert single.log("ready")[-1]["max_connections"] == 256
    for _ in range(600):
        wire(single.port)
    assert wire(single.port, head("GET", "/healthz")).reply().status == 200
    record(single, 1)
    wait_until(lambda: single.log("connections were closed to make room"), "the log to say so")


@pytest.fixture
def cramped(baby, tmp_path):
    """A service whose temporary folder is a small file system that only it has, and the way to that."""
    (temporary := tmp_path / "temporary").mkdir()
    wrapper = (
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=16m none "$0" && exec "$@"',
        str(temporary),
    )
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("no file system can be mounted here")
    model, env = shutil.copytree(baby, tmp_path / "model"), {"TMPDIR": str(temporary)}
    with Service(model, f"sqlite:///{tmp_path}/db", "--no-watch", env=env, wrapper=wrapper) as service:
        yield service, model, Path(f"/proc/{service.process.pid}/root{temporary}")


def test_a_temporary_folder_that_is_full_loses_nothing(cramped):
    service, model, temporary = cramped

    def fill():
        with pytest.raises(OSError, match="No space"):
            (temporary / "filler").write_bytes(bytes(17 << 20))

    old, (worker,) = version(service), service.serving()
    fill()
    record(service, 2)
    for path in httpx.get(f"{service.url}/openapi.json").json()["paths"]:  # each makes a new series
        assert httpx.get(service.url + path).status_code < 500
    assert (total(service, "live_answers"), service.serving()) == (2, [worker])

    configure(version="later")(model)
    worker.kill()
    service.wait_until_replaced([worker], 1)
    record(service, 3)
    assert (version(service), total(service, "live_answers")) == (old, 5)

    service.process.send_signal(signal.SIGHUP)
    service.wait_until_serving("later")
    assert (version(service), total(service, "live_answers")) == ("later", 5)


def test_a_worker_that_hangs_is_replaced_but_not_one_that_was_paused_with_its_supervisor(single):
    (worker,) = single.serving()
    os.killpg(single.process.pid, signal.SIGSTOP)
    time.sleep(2.5)
    single.process.send_signal(signal.SIGCONT)
    time.sleep(0.3)  # so that the supervisor looks first
    os.killpg(single.process.pid, signal.SIGCONT)
    assert version(single)
    assert (single.serving(), single.log("worker hung")) == ([worker], [])

    worker.suspend()
    single.wait_until_replaced([worker], 1)
    assert [line["worker"] for line in single.log("worker hung")] == [worker.pid]
    assert version(single)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to the parent", "to the group"])
def test_sigterm_drains_and_a_restart_changes_no_prediction(single, send):
    learner, workers, deaths = send.__name__, single.serving(), single.log("worker died")
    with Client(single.url) as client:
        for row in range(5):
            client.predict([{"user_id": learner, "row_id": row, "content_id": row}])
            client.feedback([{"user_id": learner, "row_id": row, "answered_correctly": row % 2}])
        before = client.rank(learner, range(10))
        assert before != client.rank("a stranger", range(10))

        finish = half_sent(single, f"{learner} in flight")
        send(single.process.pid, signal.SIGTERM)
        wait_until(lambda: refuses(single), "the port to close")
        time.sleep(1.5)
        assert finish() == 200
        assert single.process.wait(60) == 0
        assert all(map(ended, workers))
        assert single.log("request")[-1]["route"] == "/predict"
        assert single.log("worker died") == deaths

        single.start()
        wait_until(lambda: not refuses(single), "the port to open", START_SECONDS)
        assert_alive_but_not_ready(single)
        single.wait_until_ready()
        assert client.rank(learner, range(10)) == before
        assert client.user(f"{learner} in flight")["pending"] == 1
    assert_only_json(single)


def test_workers_end_when_the_supervisor_is_killed(single):
    (worker,) = single.serving()
    single.process.kill()
    single.process.wait()
    wait_until(lambda: ended(worker), "the worker to end")
    assert refuses(single)


@pytest.mark.parametrize("flag", ["--api-key=secret", "--read-key=secret", "--no-auth"])
def test_a_key_or_no_auth_opens_the_port_to_others_and_loading_can_be_stopped(baby, tmp_path, flag):
    service = Service(baby, f"sqlite:///{tmp_path}/db", "--host", "0.0.0.0", "--cors-origins", "*", flag)
    try:
        wait_until(service.workers, "a worker to start", START_SECONDS)
        os.killpg(service.process.pid, signal.SIGTERM)
        assert service.process.wait(60) == 0
    finally:
        service.__exit__()


def refusal(model, *flags):
    command = [sys.executable, "-m", "edformer", "serve", model, "--port", "0", *flags]
    done = subprocess.run(command, cwd=model.parent, capture_output=True, text=True, timeout=START_SECONDS)
    assert (done.returncode, done.stdout) == (1, "")
    (message,) = done.stderr.splitlines()
    return message


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (truncate("weights.safetensors"), "weights.safetensors is damaged"),
        (truncate("config.json"), "config.json is damaged"),
        (configure(format_version=999), "format version 999"),
        (shutil.rmtree, "not a model folder"),
    ],
    ids=["truncated", "bad JSON", "newer", "missing"],
)
def test_a_broken_folder_at_the_start_gives_one_message(baby, tmp_path, damage, cause):
    damage(folder := shutil.copytree(baby, tmp_path / "model"))
    message = refusal(folder)
    assert cause in message
    assert str(folder) in message


@pytest.mark.parametrize(
    ("flag", "cause"), [("--host=0.0.0.0", "at http://0.0.0.0:"), ("--cors-origins=*", "any site")]
)
def test_with_no_key_it_does_not_start_where_strangers_could_reach_it(baby, flag, cause):
    message = refusal(baby, flag)
    assert all(words in message for words in (cause, "EDFORMER_API_KEY", "--no-auth"))
    assert not (baby.parent / "edformer.db").exists()


def test_a_taken_port_or_a_bad_store_url_gives_one_message(baby):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on {HOST} port {port}" in refusal(baby, "--port", str(port))
    assert "bad store URL" in refusal(baby, "--store", "postgres://db")
    assert not (baby.parent / "edformer.db").exists()


PATCHED = """
import os, sys, time
if "--multiprocessing-fork" in sys.orig_argv:
    from edformer.service.engine.model import Model
    from edformer.service.operations.lists import Lists

    warm = Model.warm

    def faulty(model):
        if model.folder.version == "fatal":
            os._exit(9)
        if model.folder.version == "loads once":
            os.mkdir(os.path.join(os.environ["PYTHONPATH"], "loaded"))
        warm(model)

    Model.warm = faulty
    Lists.question = lambda *_: time.sleep(600)  # it runs on the event loop
"""


def test_a_blocked_event_loop_is_a_hang_and_a_model_that_kills_its_workers_is_given_up(baby, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(PATCHED)
    model, env = shutil.copytree(baby, tmp_path / "model"), {"PYTHONPATH": str(tmp_path)}
    with Service(model, f"sqlite:///{tmp_path}/db", "--no-watch", "--no-cache", *HANG, env=env) as service:
        old = version(service)
        with pytest.raises(httpx.TransportError):
            httpx.get(f"{service.url}/questions/1", timeout=60)
        service.wait_until_serving(old)
        assert len(service.log("worker hung")) == 1
        assert any("in question" in line for line in service.stderr())

        configure(version="fatal")(model)
        service.process.send_signal(signal.SIGHUP)
        wait_until(lambda: time.sleep(0.2) or service.log("the old model goes on"), "the swap to end", 120)
        service.wait_until_ready()
        assert (version(service), len(service.log("worker died"))) == (old, 2)


def test_workers_never_stay_on_different_models_and_a_hung_one_holds_up_no_stop(baby, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(PATCHED)
    model, env = shutil.copytree(baby, tmp_path / "model"), {"PYTHONPATH": str(tmp_path)}
    flags = "--workers=2", "--no-cache", "--drain-seconds=0", "--hang-seconds=600"
    with Service(model, f"sqlite:///{tmp_path}/db", *flags, env=env) as service:
        old = version(service)
        configure(version="loads once")(model)
        wait_until(lambda: time.sleep(0.2) or service.log("the old model goes on"), "the swap to fail")
        wait_until(lambda: time.sleep(0.2) or len(service.log("worker serving")) == 4, "one to go back")
        assert service.versions() == [old] * 2

        service.serving()[0].suspend()
        time.sleep(1)  # so that a ping is unanswered
        service.process.terminate()
        assert service.process.wait(60) == 0
