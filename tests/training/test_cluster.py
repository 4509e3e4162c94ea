import json
import socket
import subprocess
import sys

import pytest

import tfrl
from benchmarks.local_cluster import loopback_only
from tests.inspecting import ROOT, plan_for
from tfrl.trainers.ray import copy_user_modules


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["cartpole-impala", "cartpole-a3c"])
def test_two_nodes_learn_through_the_loss_of_an_actor_and_of_a_node(tmp_path, preset):
    scenario = [sys.executable, "-m", "tests.training.cluster_scenario", preset, str(tmp_path)]
    done = subprocess.run(loopback_only(scenario), capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout.splitlines()[-1])
    assert result["losses"] == ["actor", "node"]
    assert "has been restarted" in done.stderr
    assert result["finished"]
    assert result["score"] >= 475


def test_an_unreachable_address_is_refused():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(tfrl.InputError, match=f"Cannot reach a Ray cluster at {address}"):
            plan_for("impala", "CartPole-v1", run__cluster=address)


def test_the_users_modules_are_gathered_and_installed_ones_are_not(tmp_path):
    plan_for("impala", "tests.toy_envs:Cue")
    assert copy_user_modules(tmp_path)
    assert (tmp_path / "tests" / "toy_envs.py").is_file()
    assert not {"tfrl", "gymnasium", "json"} & {path.name for path in tmp_path.iterdir()}
