import json
import signal
import subprocess
import time

import pytest

import tfrl
from tests.inspecting import ROOT, command, same_learners, training_command
from tfrl.experiments.seeds import parse_seeds


def test_seeds_are_ranges_and_lists():
    assert parse_seeds("0-2") == [0, 1, 2]
    assert parse_seeds("7, 1,3 - 4") == [7, 1, 3, 4]


@pytest.mark.parametrize("text", ["", "4-0", "1,,2", "-1", "1.5", "0-3,2", "0-99999999999"])
def test_other_seeds_are_refused(text):
    with pytest.raises(tfrl.InputError, match="--seeds got"):
        parse_seeds(text)


@pytest.mark.parametrize("flags", [["--jobs=2"], ["--seeds=0-1", "--seed=1"]])
def test_flags_that_would_be_ignored_are_refused(flags, tmp_path):
    done = command("train", "cartpole-ppo", *flags, cwd=tmp_path)
    assert (done.returncode, "--seeds" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.slow
def test_seeds_that_are_stopped_continue_to_what_single_runs_give(train, tmp_path):
    out, changes = tmp_path / "seeds", {"run__steps": 4000, "run__eval_every": 0}
    arguments = [*training_command("a2c", "CartPole-v1", out, **changes), "--seeds=1-3", "--jobs=2"]
    process = subprocess.Popen(arguments, cwd=ROOT)
    while not (out / "seed-2" / "summary.json").exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 143

    done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line.split()[-1] for line in done.stdout.splitlines()[1:]] == ["steps"] * 3
    assert same_learners(out / "seed-2", train("a2c", "CartPole-v1", run__seed=2, **changes).path)
    assert subprocess.run([*arguments, "--set=algorithm.gamma=0.5"], cwd=ROOT).returncode == 2

    compared = command("compare", out, "--episodes=2", "--set=env.max_episode_steps=3", "--json")
    [group] = json.loads(compared.stdout)
    assert (group["name"], group["seeds"], group["scores"]) == (str(out), [1, 2, 3], [3, 3, 3])
    with pytest.raises(tfrl.InputError, match="folder of seeds"):
        train("a2c", "CartPole-v1", out=out)


@pytest.mark.slow
def test_seeds_share_a_new_mlflow_store_and_an_env_may_print_what_it_likes(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    env, out = "tests.experiment_envs:Chatty", tmp_path / "seeds"
    arguments = training_command("a2c", env, out, run__trackers="mlflow")
    done = command(*arguments[3:], "--seeds=0-1", "--jobs=2")
    assert (done.returncode, "MLflow" in done.stderr) == (0, False), done.stderr
