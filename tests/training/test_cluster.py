import importlib
import json
import socket
import subprocess
import sys

import pytest

import tfrl
from benchmarks.local_cluster import loopback_only
from tests.inspecting import ROOT, plan_for
from tfrl.trainers import shipping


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


def test_the_users_modules_are_sent_without_their_data_sets_and_runs(tmp_path, monkeypatch):
    sizes = {"__init__.py": 0, "late.py": 0, "assets/arm.xml": 10, "prices.csv": 2**21}
    for name, size in (sizes | {"runs/a/checkpoints/best.npz": 10}).items():
        path = tmp_path / "project" / "robots" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(size))
    monkeypatch.syspath_prepend(tmp_path / "project")
    importlib.import_module("robots")
    monkeypatch.setitem(sys.modules, "robots", sys.modules.pop("robots"))
    sent = tmp_path / "sent"
    assert shipping.runtime_env(sent) == {"working_dir": str(sent)}
    names = {path.name for path in (sent / "robots").rglob("*.*")}
    assert names == {"__init__.py", "late.py", "arm.xml"}
    assert (sent / "tests" / "inspecting.py").is_file()
    assert not {"tfrl", "gymnasium", "json"} & {path.name for path in sent.iterdir()}


def test_a_jobs_own_working_dir_is_left_alone(tmp_path, monkeypatch):
    from ray._private.runtime_env.constants import RAY_JOB_CONFIG_JSON_ENV_VAR

    job = {"runtime_env": {"working_dir": "gcs://package.zip"}}
    monkeypatch.setenv(RAY_JOB_CONFIG_JSON_ENV_VAR, json.dumps(job))
    assert shipping.runtime_env(tmp_path) == {}
