import json
import zipfile

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfrl
from tests.inspecting import ROOT
from tfrl.runs import archive


def test_an_archive_keeps_arrays_and_plain_values(tmp_path):
    large = np.random.default_rng(0).integers(255, size=(2**20, 17), dtype=np.uint8)
    state = {
        "a": {"large": large, "scalar": np.array(3), "empty": {}},
        "generator": 2**100,
        "b": None,
    }
    archive.write_archive(tmp_path / "file", state)
    np.testing.assert_equal(archive.read_archive(tmp_path / "file"), state | {"format_version": 2})


def test_a_flipped_bit_is_damage(tmp_path):
    path = tmp_path / "file"
    archive.write_archive(path, {"weights": np.ones(1000)})
    data = bytearray(path.read_bytes())
    data[4000] ^= 1
    path.write_bytes(data)
    with pytest.raises(archive.Damaged, match="checksum"):
        archive.read_archive(path)


def test_objects_are_never_stored_and_newer_formats_are_refused(tmp_path):
    with pytest.raises(ValueError, match="pickle"):
        archive.write_archive(tmp_path / "file", {"objects": np.array([{}])})
    assert not list(tmp_path.iterdir())
    with zipfile.ZipFile(tmp_path / "file", "w") as newer:
        newer.writestr("manifest.json", '{"format_version": 99}')
    with pytest.raises(tfrl.InputError, match=r"format version 99.*Upgrade"):
        archive.read_archive(tmp_path / "file")


def test_the_run_folder(cartpole_run):
    assert json.loads((cartpole_run.path / "summary.json").read_text()) == cartpole_run.summary
    promised = (
        "steps updates seconds steps_per_second best_return last_return exact_resume versions"
    )
    assert set(promised.split()) <= set(cartpole_run.summary)
    assert (cartpole_run.path / "checkpoints" / "best.npz").is_file()


def test_tensorboard_holds_every_metric_and_the_manual_explains_each(cartpole_run):
    events = EventAccumulator(str(cartpole_run.path / "tensorboard")).Reload()
    scalars = set(events.Tags()["scalars"])
    assert scalars >= {
        *("episode/return", "episode/length", "eval/return", "speed/steps_per_second"),
        *("loss/policy", "loss/value", "loss/entropy", "speed/collecting_share"),
        *("train/explained_variance", "train/gradient_norm", "train/learning_rate"),
    }
    assert events.Scalars("eval/return")[-1].step == cartpole_run.summary["steps"]
    assert events.Tags()["histograms"]
    assert events.PluginTagToContent("hparams")
    assert b"\n      id: CartPole-v1" in events.Tensors("config")[0].tensor_proto.string_val[0]
    page = (ROOT / "docs" / "tensorboard.md").read_text()
    assert not [tag for tag in scalars if f"`{tag}`" not in page]


def test_a_clip_and_a_profile_are_recorded_on_request(train):
    run = train("a2c", "CartPole-v1", run__video=True, run__profile=True, run__steps=600)
    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert events.Images("eval/video")[0].encoded_image_string.startswith(b"GIF89a")
    assert list((run.path / "tensorboard").glob("plugins/profile/*/*.xplane.pb"))
