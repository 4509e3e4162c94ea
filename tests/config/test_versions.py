"""Stored configs keep their meaning, and stored runs continue, when defaults change."""

import shutil

import numpy as np
import pytest

import tfrl
from tests.inspecting import ROOT, last_agent, snapshot, stop_at
from tfrl.config import yaml_text
from tfrl.config.loading import load_config
from tfrl.planning.plan import make_plan

STORED = ROOT / "tests" / "runs" / "stored" / "format-1"


@pytest.mark.parametrize("name", ["a2c", "sac"])
def test_a_stored_config_repeats_its_run(tmp_path, name):
    again = tfrl.train(STORED / name / "config.yaml", out=tmp_path / "again")
    assert yaml_text.read_file(again.path / "config.yaml").value["version"] == 4
    ours, theirs = (snapshot(last_agent(path).networks()) for path in (again.path, STORED / name))
    for key, weights in theirs.items():
        np.testing.assert_allclose(ours[key], weights, rtol=1e-4, atol=1e-5)


def test_only_a_whole_config_with_no_version_is_a_stored_runs():
    values = yaml_text.read_file(STORED / "a2c" / "config.yaml").value
    assert not load_config(values).network.unit_free
    assert not tfrl.Config(**values).network.unit_free
    assert load_config(load_config(values | {"version": 2})).network.unit_free
    with pytest.raises(tfrl.InputError, match="version is 5"):
        load_config(values | {"version": 5})
    del values["run"]["profile"]
    assert load_config(values).network.unit_free


def test_version_2_keeps_its_meaning():
    values = yaml_text.read_file(STORED.parent / "format-2" / "a2c-calls" / "config.yaml").value
    values["env"] |= {"id": "ALE/Pong-v5", "backend": "auto"}
    values["network"]["encoder"] = "auto"
    for version, is_normalized in ((2, False), (3, True)):
        plan = make_plan(load_config(values | {"version": version}))
        assert plan.config.network.normalize_images == is_normalized


def test_a_schedulers_command_continues_a_run_whose_defaults_have_moved(tmp_path):
    path = shutil.copytree(STORED / "a2c", tmp_path / "run")
    command = {"algo": "a2c", "env": "Pendulum-v1", "out": path, "resume": True}
    assert tfrl.train(**command).summary["steps"] == 122  # not the steps of its preset
    for key, value in {"algorithm.gamma": 0.5, "run.seed": 1, "env.kwargs.g": 3}.items():
        with pytest.raises(tfrl.InputError, match="another config"):
            tfrl.train(**command, overrides={key: value})


def test_a_preset_for_another_task_does_not(tmp_path):
    small = {"run.jit": False, "run.eval_episodes": 0}
    tfrl.train("cartpole-ppo", out=tmp_path, overrides=small, callbacks=stop_at(1))
    with pytest.raises(tfrl.InputError, match=r"another config: env\.wrappers"):
        tfrl.train("cartpolehidden-ppo", out=tmp_path, resume=True)
