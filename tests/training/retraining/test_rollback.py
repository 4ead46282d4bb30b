from dataclasses import replace

import pytest

from edformer import EdFormerError
from edformer.model.catalogue import Content
from edformer.model.features.vocabulary import Figures
from edformer.model.folder.contents import read_folder
from edformer.model.folder.earlier import EARLIER, KEPT, REVISIONS, earlier_models
from edformer.model.folder.files import CONFIG
from edformer.model.folder.revision import write_revision
from edformer.training.retraining.additions import add_questions
from tests.harness.commands import files_of, run


def revised(folder, times=1):
    """Remeasures a question. It gives the versions that the folder has had, the latest first."""
    versions = [read_folder(folder).version]
    for number in range(times):
        model = read_folder(folder)
        vocabulary = replace(model.vocabulary, remeasured={"0": Figures(0.1, 0.1, 0.0, 1 + number)})
        versions.insert(0, write_revision(replace(model, vocabulary=vocabulary), folder).version)
    return versions


def listed(folder):
    return [line.split("\t")[0] for line in run("rollback", folder, "--list").stdout.splitlines()]


def test_rollback_restores_every_file_and_undoes_itself(folder):
    files, versions = files_of(folder), revised(folder)
    run("rollback", folder)
    assert {path: content for path, content in files_of(folder).items() if EARLIER not in path.parts} == files
    assert listed(folder) == versions[::-1]
    run("rollback", folder)
    assert listed(folder) == versions


def test_the_latest_models_and_the_last_of_each_training_are_kept_once_each(folder, untrained_path):
    trained = revised(folder)[0]
    write_revision(read_folder(untrained_path), folder)
    versions = revised(folder, KEPT)[: REVISIONS + 1]
    assert listed(folder) == [*versions, trained]
    run("rollback", folder, "--to", versions[3])
    assert listed(folder) == [versions[3], *versions[:3], *versions[4:], trained]


@pytest.mark.parametrize("lost", [CONFIG, "saved_model/saved_model.pb"])
def test_a_damaged_model_can_be_rolled_back(folder, lost):
    versions = revised(folder)
    (folder / lost).unlink()
    run("rollback", folder)
    assert read_folder(folder).version == versions[1]


def test_a_model_that_is_absent_or_damaged_is_not_restored(folder):
    def refused(message, *flags):
        files = files_of(folder)
        with pytest.raises(EdFormerError, match=message):
            run("rollback", folder, *flags)
        assert files_of(folder) == files

    refused("holds no earlier model")
    revised(folder)
    refused("no earlier model 'abc': --list", "--to=abc")
    (earlier_models(folder)[0] / "weights.safetensors").write_bytes(b"")
    refused("weights.safetensors is damaged")


def test_the_catalogue_stays_and_a_change_of_it_alone_is_passed_over(folder):
    first, changes = (
        read_folder(folder),
        {"1": Content(retired=True), "new": Content("1", ("3",), title="New")},
    )
    add_questions(folder, {"2": Content(title="Named")})
    with pytest.raises(EdFormerError, match="differs in more than its catalogue"):
        run("rollback", folder)
    revised(folder)
    add_questions(folder, changes)
    latest = read_folder(folder)
    run("rollback", folder)
    assert (read_folder(folder).catalogue, read_folder(folder).vocabulary) == (
        latest.catalogue,
        first.vocabulary,
    )
