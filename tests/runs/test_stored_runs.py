"""Runs that releases stored.

Beside each is `continued.npz`: the checkpoint that the same release reached 100 steps later.
"""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests.inspecting import ROOT, agent_of, last_agent, snapshot
from tfrl.runs import migration
from tfrl.runs.archive import read_archive

STORED = ROOT / "tests" / "runs" / "stored"


def largest_gap_on_resuming(path):
    """Between what this code and what the release made of the run's next 100 steps."""
    steps = json.loads((path / "summary.json").read_text())["steps"]
    assert tfrl.resume(path, steps=steps + 100).summary["exact_resume"]
    theirs = agent_of(migration.upgrade(read_archive(path / "continued.npz")))
    ours, theirs = (tf.nest.flatten(snapshot(x.state())) for x in (last_agent(path), theirs))
    return max(np.max(np.abs(a - b) / (1 + np.abs(b))) for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize(
    "stored", sorted(STORED.glob("format-*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_a_stored_run_acts_and_continues_as_it_did(stored, tmp_path):
    path = shutil.copytree(stored, tmp_path / "run")
    best = json.loads((path / "summary.json").read_text())["best_return"]
    assert tfrl.export(path, path / "saved_model").name == "2"
    for model in (path, path / "saved_model" / "1", path / "saved_model" / "2"):
        policy = tfrl.load(model)
        result = tfrl.evaluate(policy, policy.metadata["env"]["id"], episodes=2)
        assert result.mean_return == pytest.approx(best, rel=1e-3)
    assert largest_gap_on_resuming(path) < 1e-4


def test_slots_on_the_wrong_weights_would_be_noticed(tmp_path, monkeypatch):
    slots = migration._slots

    def swapped(*arguments):
        named = dict(slots(*arguments))
        a, b = (
            f"algorithm/optimizer/velocity/{x}/hidden/1/kernel" for x in ("torso", "value_torso")
        )
        return (named | {a: named[b], b: named[a]}).items()

    path = shutil.copytree(STORED / "format-1" / "a2c-encoder", tmp_path / "run")
    state = last_agent(path).state()
    monkeypatch.setattr(migration, "_slots", swapped)
    assert state["optimizers"].keys() == last_agent(path).state()["optimizers"].keys()
    assert largest_gap_on_resuming(path) > 1e-3


def test_a_run_of_format_1_can_be_fine_tuned(train):
    parent = STORED / "format-1" / "sac-encoder"
    changes = {"network__hidden": [3, 3], "env__max_episode_steps": 20, "run__steps": 8}
    child = train("sac", "Pendulum-v1", run__init_from=parent, **changes)
    policies = [tfrl.load(path) for path in (parent, child.path)]
    np.testing.assert_allclose(*(policy.act([1, 0, 0])[0] for policy in policies), atol=0.05)
