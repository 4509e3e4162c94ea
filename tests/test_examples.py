import re
import subprocess
import sys

import numpy as np
import pytest

import tfrl
from examples.inventory import Inventory, ordering_rule
from tests.inspecting import ROOT, command, last_agent
from tests.serving.conftest import running_server


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.slow
def test_a_graph_env_of_ones_own_learns(tmp_path):
    overrides = {"env.backend": "graph", "optimizer.learning_rate": 3e-3, "run.eval_every": 0}
    env = "examples/point_mass.py:PointMass"
    run = tfrl.train(algo="ppo", env=env, steps=30_000, out=tmp_path, overrides=overrides)
    standing_still = tfrl.evaluate(lambda observation: 0 * observation, env).mean_return
    assert run.summary["best_return"] > -8 > 0.2 * standing_still


@pytest.mark.slow
def test_the_matching_task_trains_its_own_encoder(tmp_path):
    run = tfrl.train(
        "examples/matching.yaml", steps=30_000, out=tmp_path, overrides={"run.eval_every": 0}
    )
    [encoder] = last_agent(run.path).policy.torso.encoder.by_leaf.values()
    assert [tuple(layer.kernel.shape) for layer in encoder.layer.layers] == [(3, 4), (4, 1)]
    assert tfrl.evaluate(run.path, episodes=30).info["accuracy"] > 0.75


@pytest.mark.slow
def test_inventory_from_check_to_serve(tmp_path):
    run = tmp_path / "inventory"
    checked = command("check", "examples/inventory.py:Inventory")
    assert checked.returncode == 0, checked.stderr
    assert "from the env's method" in checked.stdout
    assert command("train", "examples/inventory.yaml", "--out", run).returncode == 0

    lines = subprocess.check_output([sys.executable, "examples/inventory.py", run], text=True)
    print(lines)
    rule, trained = (float(line.split("profit ")[1].split(",")[0]) for line in lines.splitlines())
    assert trained > rule

    env, policy = Inventory(), tfrl.load(run)
    observation, _ = env.reset(seed=0)
    state, served_state = None, [0.0] * 64
    with running_server(run, tmp_path / "log") as server:
        for _ in range(20):
            inputs = {f"observation_{k}": np.asarray(v).tolist() for k, v in observation.items()}
            inputs |= {"action_mask": env.action_masks().tolist(), "state": served_state}
            _, reply = server.request(
                "POST", "/v1/models/inventory:predict", {"instances": [inputs]}
            )
            [served] = reply["predictions"]
            action, state = policy.act(observation, state, action_mask=env.action_masks())
            assert served["action"] == action.tolist()
            observation, served_state = env.step(action)[0], served["next_state"]


@pytest.mark.slow
def test_the_guide_from_a_rule_to_a_server(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    guide = re.search(r"```sh\n(.+?)```", (ROOT / "docs/logs.md").read_text(), re.DOTALL)[1]
    *steps, (_, served) = [line.split()[1:] for line in guide.splitlines()]
    for arguments in steps:
        done = command(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    rule, clone, tuned = (
        tfrl.evaluate(policy, Inventory, episodes=100, seed=10_000).mean_return
        for policy in (ordering_rule, tmp_path / "runs/clone", tmp_path / served)
    )
    assert 0.98 * rule < clone < tuned

    env = Inventory()
    observation, _ = env.reset(seed=0)
    inputs = {f"observation_{k}": np.asarray(v).tolist() for k, v in observation.items()}
    body = {"instances": [inputs | {"action_mask": env.action_masks().tolist()}]}
    action, _ = tfrl.load(tmp_path / served).act(observation, action_mask=env.action_masks())
    with running_server(tmp_path / served, tmp_path / "log") as server:
        _, reply = server.request("POST", "/v1/models/tuned:predict", body)
    assert reply == {"predictions": [action.tolist()]}
