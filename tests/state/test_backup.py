"""The catalogue, classes, scores and their backup. The fixtures are simulated: never remake them."""

import shutil
from contextlib import closing

import orjson
import pytest

from edformer.errors import EdFormerError, NewerFormat
from edformer.model.edits import Edits
from edformer.state import documents
from edformer.state.backup import companion_of
from edformer.state.catalogue import StoredCatalogue
from edformer.state.classes import Class, list_classes, put_class, read_classes
from edformer.state.scores import read_tallies
from edformer.state.stores.urls import open_store
from tests.harness.commands import run
from tests.harness.paths import FIXTURES

BACKUP = FIXTURES / "course-v1.csv"
DAY = 20818


def check_contents(store):
    edits = StoredCatalogue(store).read()
    assert edits.questions.pop("new") == {
        "title": "Größe",
        "part": "1",
        "tags": ["k"],
        "correct_option": 2,
        "easiness": pytest.approx(-0.2),
        "retired": None,
        "attributes": {"kind": "sum"},
    }
    assert edits == Edits(
        4,
        {"41": {"retired": True, "reset": 2}},
        {"tag:k": {"name": "Sizes", "requires": ["3"]}},
        {"new": [0, 3, 1, 0.181, 0.0109]},
    )
    assert list_classes(store) == {"7b": ["Year 7", 2]}
    assert read_classes(store, ["7b"]) == [Class("7b", "Year 7", ["7", "Zoë"])]
    [tally] = read_tallies(store, [DAY]).values()
    assert tally.bins.sum(1) == pytest.approx([3, 1.3954, 1])
    assert (
        documents.read_whole(store, ["c:answers"])[0][1][documents.field_for("new")] == edits.answers["new"]
    )


def test_a_store_of_format_1_opens_whole(tmp_path):
    with closing(open_store(f"sqlite:///{shutil.copy(FIXTURES / 'course-v1.sqlite', tmp_path)}")) as store:
        check_contents(store)


def test_a_backup_restores_everything_and_is_exported_as_it_was(store, store_url, tmp_path):
    for _ in range(2):
        assert "stay" not in run("import", BACKUP, "--store", store_url).stderr
    check_contents(store)
    run("export", "--store", store_url, "--out", out := tmp_path / "out.csv")
    assert companion_of(out).read_bytes() == companion_of(BACKUP).read_bytes()


def test_a_backup_replaces_nothing_that_the_store_has(store, store_url):
    put_class(store, newer := Class("7b", None, ["9"]))
    assert "which stay: classes" in run("import", BACKUP, "--store", store_url).stderr
    assert read_classes(store, ["7b"]) == [newer]


def test_one_persons_export_names_nobody_else(store_url, tmp_path):
    run("import", BACKUP, "--store", store_url)
    run("export", "--store", store_url, "--user", 7, "--out", out := tmp_path / "out.csv")
    assert not companion_of(out).exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (companion_of(BACKUP).read_bytes()[:-9], "is not as `edformer export` wrote it"),
        (companion_of(BACKUP).read_bytes().replace(b'"k"', b"5"), "does not match its checksum"),
        (orjson.dumps({"format_version": 2}), "upgrade EdFormer"),
    ],
    ids=["cut", "edited", "newer"],
)
def test_a_bad_companion_stops_an_import_before_it_begins(store, store_url, tmp_path, text, cause):
    companion_of(log := tmp_path / "log.csv").write_bytes(text)
    with pytest.raises(EdFormerError, match=cause):
        run("import", shutil.copy(BACKUP, log), "--store", store_url)
    assert list(store.keys("")) == []


def test_a_record_in_a_newer_format_is_refused(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(documents, "FORMAT_VERSION", 2)
        put_class(store, Class("7b", None, []))
    with pytest.raises(NewerFormat, match="upgrade EdFormer"):
        list_classes(store)
