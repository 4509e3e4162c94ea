import shutil
import weakref

import pytest

from tests.serving import saved_models
from tfrl.errors import InputError
from tfrl.serving.catalogue import Catalogue
from tfrl.serving.config import Entry
from tfrl.serving.errors import Reason, RequestError
from tfrl.serving.models import Model


@pytest.fixture
def model(models, tmp_path):
    shutil.copytree(models / "policy/3", tmp_path / "1")
    model = Model("policy", Entry(tmp_path))
    model.refresh()
    return model


def test_an_unchanged_version_is_loaded_once(model):
    loaded = model.version()
    model.refresh()
    assert model.version() is loaded


def test_versions_are_ordered_as_numbers_and_the_old_one_is_freed(model):
    old = weakref.ref(model.version())
    for name in ("9", "10", "11.partial"):
        shutil.copytree(model.entry.folder / "1", model.entry.folder / name)
    model.refresh()
    assert model.version().number == 10
    assert old() is None


def test_a_half_copied_version_is_reported_once_and_loads_when_whole(model, caplog):
    shutil.copytree(
        model.entry.folder / "1", model.entry.folder / "2", ignore=lambda *_: ["variables"]
    )
    model.refresh()
    model.refresh()
    assert model.version().number == 1
    assert caplog.text.count("Version 2 of 'policy' is broken") == 1

    shutil.copytree(model.entry.folder / "1/variables", model.entry.folder / "2/variables")
    model.refresh()
    assert [status.version for status in model.status().model_version_status] == [2]


def test_a_version_replaced_between_polls_is_reloaded(model, models):
    shutil.rmtree(model.entry.folder / "1")
    shutil.copytree(models / "recurrent/1", model.entry.folder / "1")
    model.refresh()
    assert "state" in model.version().batcher("").signature.inputs


def test_the_last_version_outlives_its_folder(model, caplog):
    shutil.rmtree(model.entry.folder)
    model.refresh()
    model.refresh()
    assert model.version().number == 1
    assert caplog.text.count("keeps serving from memory") == 1


def save_with_damaged_metadata(path):
    saved_models.save_masked(path)
    (path / "assets.extra/tfrl.json").write_text("{")


@pytest.mark.parametrize(
    ("save", "words"),
    [
        (lambda path: saved_models.save_masked(path, example=0), "observation is out of range"),
        (saved_models.save_diverged, "NaN or infinite"),
        (save_with_damaged_metadata, "tfrl.json is damaged"),
    ],
)
def test_a_version_that_fails_its_warm_up_is_broken(model, save, words):
    save(model.entry.folder / "2")
    model.refresh()
    assert model.version().number == 1
    assert words in model.status(2).model_version_status[0].status.error_message


def test_a_plain_model_may_refuse_zeros(model, caplog):
    saved_models.save_masked(model.entry.folder / "2", example=None)
    model.refresh()
    assert model.version().number == 2
    assert "served untested" in caplog.text


def test_the_server_starts_only_if_some_model_loads(models, tmp_path):
    (tmp_path / "1").mkdir()
    (tmp_path / "1/saved_model.pb").write_text("not a graph")
    with pytest.raises(InputError, match="could be loaded"):
        Catalogue({"broken": Entry(tmp_path)})

    loaded = Catalogue({"broken": Entry(tmp_path), "policy": Entry(models / "policy")}).models
    assert loaded["policy"].version().number == 3
    with pytest.raises(RequestError) as caught:
        loaded["broken"].version()
    assert caught.value.reason is Reason.UNAVAILABLE
