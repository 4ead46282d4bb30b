import gc
import os
import subprocess
from pathlib import Path

import pytest

from tests.harness import tools
from tests.harness.paths import ROOT

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# `edformer train` turns oneDNN on. A test that loads TensorFlow first must round as that command does.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# The tests compile far more than they compute. These flags halve XLA's time to compile.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
)
# The run's processes share the cores, so threads that spin while they wait would only slow the others.
for threads in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS":
    os.environ.setdefault(threads, "1")
gc.set_threshold(50_000)  # each full collection walks all of TensorFlow's objects

pytest_plugins = [
    "tests.harness.models",
    "tests.harness.empty_stores",
    "tests.harness.released_stores",
    "tests.harness.services",
]


LONGEST = """
cli/test_train.py cli/test_demo.py service/server/test_supervisor.py test_install.py test_manual.py
training/fit/test_run.py training/fit/test_distribution.py model/features/test_inputs.py test_faults.py
test_a_day.py training/retraining/test_year.py cli/test_audit.py service/web model/backends/native
"""
"""These go first, so that the processes of a parallel run end together."""

SLOW = f"""{LONGEST}
cli/test_init.py cli/test_replay.py client/test_notebook.py migrations model/backends/tensorflow
model/backends/test_choice.py model/features/test_compiled.py model/folder/test_weights.py model/network
service/http/test_openapi.py service/server state/stores/redis test_docker.py test_loadtest.py
training/retraining/test_difficulty.py training/retraining/test_retrain.py
client/test_replay.py state/stores/sqlite state/stores/test_urls.py state/test_matching.py training/fit
training/datasets/test_catalogue_writer.py training/datasets/test_writer.py training/datasets/formats
training/datasets/layouts service/tutoring/test_rules.py client/test_node.py test_alerts.py
service/engine/test_engine.py state/test_importing.py state/test_exporting.py test_attributes.py
"""
"""These load TensorFlow, compile, start servers or a browser, or run long. `--quick` leaves them out."""


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")


def pytest_ignore_collect(collection_path, config):
    return (config.getoption("quick") and collection_path in _paths(SLOW)) or None


def pytest_collection_modifyitems(items, config):
    def is_quick(item):
        """It is no property test and reads no real log. Of the stores, SQLite stands for all."""
        store = getattr(item, "callspec", None) and item.callspec.params.get("store_url")
        slow = item.get_closest_marker("hypothesis") or "real_data" in item.fixturenames
        return store in (None, "sqlite") and not slow

    if config.getoption("quick"):
        items[:] = filter(is_quick, items)
    first = _paths(LONGEST)
    items.sort(
        key=lambda item: next(
            (at for at, one in enumerate(first) if item.path.is_relative_to(one)), len(first)
        )
    )


def _paths(names):
    return [ROOT / "tests" / name for name in names.split()]


@pytest.fixture(scope="session")
def real_data():
    """Public logs that may not be redistributed, so they live beside the checkout."""
    folder = Path(os.environ.get("EDFORMER_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real logs are absent: set EDFORMER_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def tool():
    """Gives a program's path. Where it cannot be installed the test skips, but not in CI."""

    def find(name):
        try:
            return tools.tool(name)
        except subprocess.CalledProcessError:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} could not be installed")

    return find
