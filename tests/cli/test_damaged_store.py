"""No command replaces a file or a model by one that lacks a damaged learner."""

from contextlib import closing

import pytest

from edformer.errors import Damaged
from edformer.state.stores.urls import open_store
from tests.harness.commands import files_of, run
from tests.harness.histories import fill, harm, invented


@pytest.mark.parametrize("command", ["export", "scores", "remeasure", "retrain"])
@pytest.mark.parametrize("damaged", ["7", "78"])
def test_the_command_fails_and_leaves_every_file_as_it_was(command, damaged, folder, tmp_path):
    with closing(open_store(url := f"sqlite:///{tmp_path}/db")) as store:
        for learner in "78":
            fill(store, learner, *invented(300))
        for learner in damaged:
            harm(store, f"u:{learner}", "s0", lambda value: value[:-3])
    (out := tmp_path / "out.csv").write_text("last week's")
    arguments = [folder] * (command != "export") + ["--out", out] * (command in ("scores", "export"))
    files = files_of(tmp_path), files_of(folder)
    with pytest.raises(Damaged, match=rf"stays as it was.* damaged: {len(damaged)}"):
        run(command, *arguments, "--store", url)
    assert (files_of(tmp_path), files_of(folder)) == files
