import subprocess
import sys

import pytest

import tfrl
from tests.inspecting import ROOT, last_learner


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_a_graph_env_of_ones_own_learns(tmp_path):
    overrides = {"env.backend": "graph", "optimizer.learning_rate": 3e-3, "run.eval_every": 0}
    env = "examples/point_mass.py:PointMass"
    run = tfrl.train(algo="ppo", env=env, steps=30_000, out=tmp_path, overrides=overrides)
    standing_still = tfrl.evaluate(lambda observation: 0 * observation, env).mean_return
    assert run.summary["best_return"] > -8 > 0.2 * standing_still


def test_the_matching_task_trains_its_own_encoder(tmp_path):
    run = tfrl.train(
        "examples/matching.yaml", steps=30_000, out=tmp_path, overrides={"run.eval_every": 0}
    )
    [encoder] = last_learner(run.path).policy.trunk.encoder.by_leaf.values()
    assert [tuple(layer.kernel.shape) for layer in encoder.layers] == [(3, 4), (4, 1)]
    assert tfrl.evaluate(run.path, episodes=30).info["accuracy"] > 0.75


@pytest.mark.slow
def test_the_inventory_policy_beats_the_rule(tmp_path):
    tfrl.train("examples/inventory.yaml", out=tmp_path)
    lines = subprocess.check_output([sys.executable, "examples/inventory.py", tmp_path], text=True)
    rule, policy = (float(line.split("profit ")[1].split(",")[0]) for line in lines.splitlines())
    assert policy > rule
