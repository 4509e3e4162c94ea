"""No run is lost, and a resumed run ends where the uninterrupted one does."""

import contextlib
import errno
import random
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest

import tfrl
from tests import toy_envs
from tests.inspecting import (
    ROOT,
    TFRL,
    last_checkpoint,
    same_arrays,
    same_learners,
    stop_at,
    training_command,
)
from tests.serving.clients import wait_until
from tfrl.experiments.curves import read_curve
from tfrl.runs.folder import RunFolder
from tfrl.training.loop import Loop

SYNCHRONOUS = ["reinforce", "a2c", "ppo", "sac", "silcr"]


@contextlib.contextmanager
def training_process(algo, env, out, **changes):
    command = training_command(algo, env, out, **changes)
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_steps(process, out, steps):
    def has_got_there():
        assert process.poll() is None, process.stderr.read()
        return RunFolder(out).read_summary().get("steps", -1) >= steps

    wait_until(has_got_there)


def stopped_and_resumed(train, out, algo, backend, number, **changes):
    """The process is given more than it will get to, and both runs end a little past its stop."""
    changes |= {"env__backend": backend, "run__checkpoint_seconds": 0, "run__log_every": 50}
    changes |= {"env__max_episode_steps": 30, "run__eval_every": 10**6}
    changes["optimizer__learning_rate"] = 1e-3  # its default depends on the total
    with training_process(algo, "CartPole-v1", out, run__steps=10**6, **changes) as process:
        wait_for_steps(process, out, 200)
        # As a scheduler does, signal the workers too.
        for each in psutil.Process(process.pid).children() * (number == signal.SIGTERM):
            each.terminate()
        process.send_signal(number)
        assert process.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
        assert number == signal.SIGKILL or "tfrl resume" in process.stderr.read()
    total = last_checkpoint(out)["steps"] + 300
    resumed = tfrl.resume(out, steps=total)
    reference = train(algo, "CartPole-v1", run__steps=total, **changes)
    assert resumed.summary["exact_resume"]
    assert same_learners(resumed.path, reference.path)
    return resumed, reference


@pytest.mark.parametrize(
    ("algo", "backend", "number", "changes"),
    [
        ("reinforce", "sync", signal.SIGKILL, {}),
        ("a2c", "graph", signal.SIGTERM, {"network__noisy": True}),
        (
            "ppo",
            "subprocess",
            signal.SIGTERM,
            {"network__memory": "lstm", "network__previous_action": True},
        ),
        (
            "sac",
            "graph",
            signal.SIGKILL,
            {"algorithm__prioritized": True, "algorithm__importance_exponent": 1},
        ),
        ("silcr", "sync", signal.SIGTERM, {"algorithm__expert_buffer_size": 100}),
    ],
)
@pytest.mark.quick("ppo")
def test_a_stopped_process_resumes_bit_for_bit(train, tmp_path, algo, backend, number, changes):
    resumed, _ = stopped_and_resumed(train, tmp_path / "run", algo, backend, number, **changes)
    steps, _ = read_curve(RunFolder(resumed.path), "speed/steps_per_second")
    assert steps == sorted(set(steps))


@pytest.mark.slow
@pytest.mark.parametrize("algo", SYNCHRONOUS)
@pytest.mark.parametrize(
    ("backend", "number"), [("sync", signal.SIGKILL), ("graph", signal.SIGTERM)]
)
def test_every_compiled_algorithm_resumes_bit_for_bit(train, tmp_path, algo, backend, number):
    stopped_and_resumed(train, tmp_path / "run", algo, backend, number, run__jit=True)


@pytest.mark.slow
def test_a_resume_is_exact_with_the_threads_that_a_user_gets(tmp_path, monkeypatch):
    for name in ("TF_NUM_INTRAOP_THREADS", "TF_ENABLE_ONEDNN_OPTS"):
        monkeypatch.delenv(name)
    env, changes = "CartPole-v1", {"network__hidden": [256, 256], "optimizer__schedule": "constant"}
    for name, steps in (("whole", 400), ("parts", 200)):
        command = training_command("sac", env, tmp_path / name, run__steps=steps, **changes)
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    subprocess.run(
        [*TFRL, "resume", tmp_path / "parts", "--steps=400"], check=True, capture_output=True
    )
    assert same_learners(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize("algo", [pytest.param("a3c", marks=pytest.mark.slow), "impala"])
def test_ctrl_c_ends_actors_and_their_workers_and_the_learner_resumes(tmp_path, algo, monkeypatch):
    changes = {"env__backend": "subprocess", "run__steps": 10**6, "run__checkpoint_seconds": 0}
    with training_process(algo, "CartPole-v1", tmp_path, **changes) as process:
        wait_for_steps(process, tmp_path, 200)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert workers
    assert not any(worker.is_running() for worker in workers)

    saved, run, intact = last_checkpoint(tmp_path), Loop.run, []

    def checked_run(loop):
        intact.append(same_arrays(saved["learner"], loop.agent.state()))
        return run(loop)

    monkeypatch.setattr(Loop, "run", checked_run)
    summary = tfrl.resume(tmp_path, steps=saved["steps"] + 100).summary
    assert intact == [True]
    assert summary["finished"]
    assert not summary["exact_resume"]


@pytest.mark.slow
def test_thirty_kills_at_random_moments(train, tmp_path):
    # It saves after every update, and a save takes longer than an update.
    changes = {"run__checkpoint_seconds": 0, "run__log_every": 20, "network__hidden": [256, 256]}
    # The default rate follows the budget, and the two runs start with different ones.
    changes |= {"run__eval_episodes": 0, "optimizer__learning_rate": 1e-3}
    out, moments, steps, while_saving = tmp_path / "run", random.Random(0), 0, 0
    for kill in range(30):
        with training_process("a2c", "CartPole-v1", out, run__steps=10**6, **changes) as process:
            if kill % 5:  # the others come during start-up
                wait_for_steps(process, out, steps + 1)
            time.sleep(moments.uniform(0, 0.3 if kill % 5 else 8))
            assert process.poll() is None, process.stderr.read()
        while_saving += any(out.glob("checkpoints/.*.partial"))
        for partial in out.glob("checkpoints/.*.partial"):
            partial.unlink()
        steps = RunFolder(out).read_summary().get("steps", 0)
    total = last_checkpoint(out)["steps"] + 100
    tfrl.resume(out, steps=total)
    assert while_saving
    assert same_learners(out, train("a2c", "CartPole-v1", run__steps=total, **changes).path)


@pytest.mark.parametrize("env", ["LunarLander-v3", "Hopper-v5"])
@pytest.mark.quick("LunarLander")
def test_physics_envs_are_replayed(train, env):
    changes = {"run__steps": 1200, "run__eval_episodes": 0, "optimizer__schedule": "linear"}
    half = train("a2c", env, stop_at(600), **changes)
    assert not half.summary["finished"]
    assert tfrl.resume(half.path).summary["exact_resume"]
    assert same_learners(half.path, train("a2c", env, **changes).path)


@pytest.mark.parametrize(
    ("env", "changes"),
    [
        (toy_envs.Unrepeatable, {}),
        (toy_envs.GlobalNoise, {}),
        ("CartPole-v1", {"env__resume_replay_steps": 0}),
    ],
)
def test_envs_that_are_not_replayed_restart_with_a_notice(train, messages, env, changes):
    half = train("a2c", env, stop_at(100), run__eval_episodes=0, **changes)
    assert tfrl.resume(half.path).summary["exact_resume"] is False
    assert any("episodes start again" in text for text in messages)


def test_a_run_that_is_killed_while_tensorflow_loads_can_resume(tmp_path):
    with training_process("a2c", "CartPole-v1", tmp_path, run__jit="auto"):
        wait_until(lambda: RunFolder(tmp_path).holds_run)
    assert tfrl.resume(tmp_path).summary["finished"]


def test_a_run_whose_checkpoints_were_deleted_is_not_started_again(train):
    run = train("a2c", "CartPole-v1")
    for path in run.path.glob("checkpoints/step-*"):
        path.unlink()
    with pytest.raises(tfrl.InputError, match="checkpoints are gone"):
        tfrl.resume(run.path, steps=400)


def test_a_failed_evaluation_loses_no_training(train, tmp_path):
    changes = {"env__kwargs": {"fault": "raise", "at": 150}, "run__eval_episodes": 200}
    with pytest.raises(tfrl.RunError, match="Evaluation env"):
        train("a2c", toy_envs.Faulty, out=tmp_path, **changes)
    assert last_checkpoint(tmp_path)["steps"] >= 200


def test_resume_needs_an_unnamed_callable_again(train):
    half = train("a2c", lambda: toy_envs.Cue(), stop_at(100))
    with pytest.raises(tfrl.InputError, match="Give it again"):
        tfrl.resume(half.path)
    assert tfrl.resume(half.path, env=lambda: toy_envs.Cue()).summary["finished"]


def test_a_new_total_stretches_the_schedule(train):
    changes = {"optimizer__schedule": "linear", "optimizer__learning_rate": 7e-4}
    run, rates = train("a2c", "CartPole-v1", algorithm__rollout_steps=5, **changes), []
    tfrl.resume(
        run.path, callbacks=[lambda p: rates.append(p.metrics["train/learning_rate"])], steps=2000
    )
    assert rates[0] == pytest.approx(7e-4 * (1 - 250 / 2000), rel=0.05)
    assert RunFolder(run.path).read_config().run.steps == 2000
    assert {path.name for path in (run.path / "saved_model").iterdir()} == {"1", "2"}


def test_a_schedulers_command_survives_a_change_of_timeout(train, tmp_path):
    train("a2c", "CartPole-v1", [lambda progress: False], tmp_path)
    tfrl.resume(tmp_path, overrides={"env.step_timeout": 99})
    assert train("a2c", "CartPole-v1", out=tmp_path, resume=True).summary["finished"]


def test_a_damaged_checkpoint_gives_way_to_the_one_before(train, messages):
    run = train("a2c", "CartPole-v1", run__checkpoint_seconds=0, run__steps=400)
    newest = max((run.path / "checkpoints").glob("step-*"))
    newest.write_bytes(newest.read_bytes()[:-100])
    tfrl.resume(run.path, steps=600)
    reference = train("a2c", "CartPole-v1", run__steps=600)
    assert any("is damaged" in text for text in messages)
    assert same_learners(run.path, reference.path)
    assert read_curve(RunFolder(run.path)) == read_curve(RunFolder(reference.path))


def test_a_full_disk_leaves_the_last_checkpoint(train, tmp_path, monkeypatch):
    def no_space(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_disk(progress):
        if progress.steps > 200:
            monkeypatch.setattr(np.lib.format, "write_array", no_space)

    with pytest.raises(tfrl.RunError, match="No space left"):
        train(
            "a2c", "CartPole-v1", [fill_disk], tmp_path, run__checkpoint_seconds=0, run__steps=500
        )
    monkeypatch.undo()
    assert last_checkpoint(tmp_path)["steps"] > 0
    assert tfrl.resume(tmp_path).summary["finished"]


def test_train_with_resume_starts_continues_and_then_does_nothing(train, tmp_path):
    def rerun(callbacks=(), **changes):
        return train("a2c", "CartPole-v1", callbacks, tmp_path, resume=True, **changes)

    assert not rerun(stop_at(100)).summary["finished"]
    finished = rerun()
    assert finished.summary["finished"]
    assert rerun() == finished
    with pytest.raises(tfrl.InputError, match=r"algorithm\.gamma is 0\.99 there and 0\.5 here"):
        rerun(algorithm__gamma=0.5)


def test_a_folder_that_is_taken_is_left_alone(train, cartpole_run, tmp_path):
    with pytest.raises(tfrl.InputError, match="holds a run already"):
        train("a2c", "CartPole-v1", out=cartpole_run.path)
    with RunFolder(tmp_path).locked(), pytest.raises(tfrl.InputError, match="Another process"):
        train("a2c", "CartPole-v1", out=tmp_path)
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(tfrl.InputError, match="would overwrite"):
        train("a2c", "CartPole-v1", out=tmp_path, resume=True)
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_fine_tuning_starts_at_the_parents_score(train, cartpole_run):
    child = train("a2c", "CartPole-v1", run__init_from=cartpole_run.path)
    steps, scores = read_curve(RunFolder(child.path), "eval/return")
    assert (steps[0], scores[0]) == (0, cartpole_run.summary["best_return"])
    with pytest.raises(tfrl.InputError, match=r"'observation' is .*\(4,\) .*\(6,\) in the env"):
        train("ppo", "Acrobot-v1", run__init_from=cartpole_run.path)


def test_fine_tuning_accepts_changed_bounds(train):
    def env(high):
        box = toy_envs.spaces.Box
        return lambda: toy_envs.Sampled(box(0, high, (2,), np.int64), box(-high, high, (1,)))

    parent = train("sac", env(3), network__normalize_observations=False)
    child = train("sac", env(9), run__init_from=parent.path, optimizer__learning_rate=0)
    before, after = (tfrl.load(run.path).act([1, 2])[0] for run in (parent, child))
    np.testing.assert_allclose(after, 3 * before, rtol=1e-5)
