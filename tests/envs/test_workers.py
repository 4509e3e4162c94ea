"""When `auto` takes workers, and what they share with the trainer."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import tfrl
from tests import toy_envs
from tests.inspecting import ROOT, plan_for, same_learners, training_command
from tests.serving.clients import wait_until
from tfrl.config.loading import load_config
from tfrl.envs.factory import EnvFactory
from tfrl.envs.probe import EnvFacts
from tfrl.planning import defaults
from tfrl.runs.folder import RunFolder


@pytest.mark.parametrize(
    ("microseconds", "cores", "changes", "may_be_reached", "backend"),
    [
        (200, 2, {}, False, "subprocess"),
        (200, 2, {}, True, "sync"),
        (200, 1, {}, False, "sync"),
        (200, 2, {"env.count": 1}, False, "sync"),
        (200, 2, {"run.steps": 2000}, False, "sync"),
        (20, 2, {}, False, "sync"),
        (20, 8, {"env.count": 128}, False, "subprocess"),
        (600, 2, {}, True, "subprocess"),
    ],
)
def test_auto_takes_workers_where_they_pay(
    monkeypatch, microseconds, cores, changes, may_be_reached, backend
):
    monkeypatch.setattr(defaults, "core_count", lambda: cores)
    request = load_config({"env": {"id": "CartPole-v1"}, "algorithm": {"name": "ppo"}}, changes)
    spaces = plan_for("ppo", "CartPole-v1").facts.spaces
    facts = EnvFacts(spaces, 500, step_seconds=microseconds / 1e6, is_slow=microseconds > 500)
    config = defaults.resolve(request, EnvFactory(request.env), facts, may_be_reached)
    assert config.env.backend == backend


def test_a_program_that_may_reach_into_its_envs_keeps_them(train, monkeypatch):
    monkeypatch.setattr(defaults, "core_count", lambda: 2)
    for seconds in ("_ROUND_TRIP_SECONDS", "_WORKER_START_SECONDS"):
        monkeypatch.setattr(defaults, seconds, 0)
    runs = [("tests.toy_envs:Toy", []), ("tests.toy_envs:Toy", [print]), (toy_envs.Toy, [])]
    configs = [
        RunFolder(train("a2c", *run, run__eval_episodes=0).path).read_config() for run in runs
    ]
    assert [config.env.backend for config in configs] == ["subprocess", "sync", "sync"]


@pytest.mark.parametrize(
    ("algo", "env"), [("ppo", "nested"), ("reinforce", "Masked"), ("sac", "GlobalNoise")]
)
@pytest.mark.quick("ppo")
def test_workers_give_the_result_of_one_process(train, algo, env):
    changes = {"env__max_episode_steps": 4, "env__workers": 3}
    runs = [
        train(algo, f"tests.toy_envs:{env}", env__backend=x, **changes)
        for x in ("sync", "subprocess")
    ]
    assert same_learners(*(run.path for run in runs))
    assert runs[0].summary["best_return"] == runs[1].summary["best_return"]
    scored = tfrl.evaluate(runs[1].path, episodes=2).mean_return
    assert scored == pytest.approx(runs[1].summary["best_return"])


def test_a_killed_run_leaves_no_process_and_no_shared_memory(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    changes = {"env__backend": "subprocess", "run__steps": 10**6, "run__checkpoint_seconds": 0}
    command = training_command("a2c", "CartPole-v1", tmp_path / "run", **changes)
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: RunFolder(tmp_path / "run").read_summary().get("steps"))
            workers = psutil.Process(process.pid).children()
            maps = Path(f"/proc/{workers[0].pid}/maps").read_text().splitlines()
        finally:
            process.kill()
    writable_and_shared = [line for line in maps if line.split()[1] == "rw-s"]
    assert writable_and_shared
    assert all(
        line.endswith("(deleted)") for line in writable_and_shared
    )  # it has no name to leave

    def is_gone(worker):
        with contextlib.suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: all(map(is_gone, workers)))
    assert not list(temporary.iterdir())


SCRIPT = """
import gymnasium as gym, tfrl
from tests.toy_envs import Toy

class InScript(Toy):
    length = 3

gym.register("InScript-v0", "__main__:InScript")
for env in ("InScript-v0", "__main__:InScript"):
    overrides = {"env.backend": "subprocess", "env.count": 2, "run.jit": False}
    print(tfrl.train(algo="a2c", env=env, steps=50, overrides=overrides).summary["best_return"])
"""


def test_an_env_that_the_script_defines_reaches_a_worker(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment)
    assert printed.split() == [b"3.0", b"3.0"]
