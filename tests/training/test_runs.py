"""Properties of whole runs."""

import gc
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests import toy_envs
from tests.inspecting import ROOT, plan_for, same_learners, training_command
from tfrl.data.host_collector import HostCollector
from tfrl.data.replay import UniformReplay
from tfrl.experiments.curves import read_curve
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.runs.folder import RunFolder
from tfrl.trainers.environments import open_envs
from tfrl.trainers.on_policy import make_trainer


@pytest.mark.parametrize(
    ("algo", "changes"), [("ppo", {"env__backend": "graph", "run__jit": True}), ("sac", {})]
)
@pytest.mark.quick("sac")
def test_weights_depend_on_the_seed_and_not_on_logging_evaluating_or_saving(train, algo, changes):
    changes = changes | {"run__steps": 500}
    plain = train(algo, "CartPole-v1", run__eval_episodes=0, run__log_every=500, **changes)
    busy = {"run__log_every": 1, "run__eval_every": 100, "run__checkpoint_seconds": 0}
    assert same_learners(plain.path, train(algo, "CartPole-v1", **busy, **changes).path)


@pytest.mark.parametrize(
    ("algo", "backend", "jit"),
    [
        ("reinforce", "sync", False),
        ("a2c", "native", True),
        pytest.param("ppo", "subprocess", True, marks=pytest.mark.slow),
        ("ppo", "graph", False),
        ("sac", "graph", True),
        ("silcr", "sync", False),
    ],
)
@pytest.mark.quick("ppo")
def test_deterministic_runs_repeat_and_leave_the_process_able_to_sample(train, algo, backend, jit):
    changes = {"env__backend": backend, "run__jit": jit, "run__deterministic": True}
    paths = [train(algo, "CartPole-v1", env__max_episode_steps=20, **changes).path for _ in "ab"]
    assert same_learners(*paths)
    draws, _ = tfrl.load(paths[0]).act_batch(np.zeros((99, 4)), stochastic=True)
    assert set(draws) == {0, 1}


def test_training_from_a_runs_config_repeats_it_and_another_seed_does_not(cartpole_run, tmp_path):
    config = cartpole_run.path / "config.yaml"
    assert "auto" not in config.read_text()
    assert same_learners(cartpole_run.path, tfrl.train(config, out=tmp_path / "same").path)
    assert not same_learners(cartpole_run.path, tfrl.train(config, seed=1, out=tmp_path / "1").path)


def test_adjacent_seeds_share_no_env_stream():
    starts = []
    for seed in (0, 1):
        envs = open_envs(plan_for("a2c", "CartPole-v1", run__seed=seed), 0)
        starts += envs.step({"action": np.zeros(4, np.int64)}).inputs["observation"].tolist()
    assert len(np.unique(starts, axis=0)) == 8


def test_a_rollout_always_sees_the_latest_update(monkeypatch):
    plan = plan_for("a2c", toy_envs.Toy, env__count=1, algorithm__rollout_steps=1)
    agent = Agent(plan.config, plan.facts.spaces)
    lag, collect, learn = tf.Variable(0.0), HostCollector.collect, Agent.learn

    def stamped(collector):
        stamp = np.full((1, 1), agent.counters.updates, np.float32)
        return collect(collector)._replace(behaviour_log_prob=stamp)

    def checked(self, rollout):
        now = tf.cast(self.counters.updates, tf.float32)
        lag.assign_add(tf.abs(now - rollout.behaviour_log_prob[0, 0]))
        learn(self, rollout)

    monkeypatch.setattr(HostCollector, "collect", stamped)
    monkeypatch.setattr(Agent, "learn", checked)
    trainer = make_trainer(plan, agent, HostMetrics(), 0)
    trainer.prepare()
    while agent.counters.steps < 500:
        trainer.advance(500)
    assert agent.counters.updates == 600
    assert lag == 0


def test_sac_counts_its_updates_by_the_valid_step(train):
    summary = train("sac", "CartPole-v1", run__steps=600, algorithm__updates_per_step=0.3).summary
    earned = 0.3 * (summary["steps"] - 64)
    assert earned - 9 < summary["updates"] <= earned  # a block is 9 updates


def test_impalas_queue_stays_bounded_behind_a_slow_learner(train):
    logs = []
    train(
        "impala",
        toy_envs.Toy,
        [logs.append, lambda _: time.sleep(0.2)],
        run__log_every=25,
        algorithm__queue_size=3,
    )
    assert max(log.metrics["actors/queue_depth"] for log in logs) == 3
    assert 1 <= max(log.metrics["actors/policy_lag"] for log in logs) <= 8
    assert not [thread for thread in threading.enumerate() if thread.name == "tfrl-actor"]


class Stuck(toy_envs.Toy):
    """The first instance that an actor steps waits until it is let go."""

    claim, let_go = threading.Lock(), threading.Event()

    def reward(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        if self.steps == 20 and self.claim.acquire(blocking=False):
            self.let_go.wait(120)
        return 1.0


def test_an_a3c_worker_does_not_wait_for_another(train):
    was_stuck = []

    def release(progress):
        if progress.steps >= 2000:
            was_stuck.append(Stuck.claim.locked() and not Stuck.let_go.is_set())
            Stuck.let_go.set()
        assert progress.metrics["train/weight_norm"] > 0

    train("a3c", Stuck, [release], run__steps=2000, run__eval_episodes=0)
    assert was_stuck == [True]


def test_a_callback_that_raises_loses_nothing(train, tmp_path):
    with pytest.raises(ZeroDivisionError):
        train("a2c", "CartPole-v1", [lambda progress: 1 / 0], tmp_path)
    assert tfrl.load(tmp_path).metadata["steps"] >= 100


PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("algo", "steps"), [("ppo", 20_000), ("impala", 20_000), ("sac", 3_000)])
def test_a_run_ten_times_as_long_has_the_same_peak_memory(tmp_path, algo, steps):
    def peak_megabytes(total):
        out = tmp_path / str(total)
        command = training_command(algo, "CartPole-v1", out, run__steps=total, run__jit=True)
        # A child inherits its parent's peak, so a small process comes between.
        measured = subprocess.check_output([sys.executable, "-c", PEAK_OF, *command], cwd=ROOT)
        return int(measured.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)

    short, long = peak_megabytes(steps), peak_megabytes(10 * steps)
    assert long < min(1.03 * short, 1500)


@pytest.mark.slow
def test_actors_that_pull_less_often_lag_more(train):
    def lag(pull_every):
        run = train("impala", "CartPole-v1", run__steps=3000, algorithm__pull_every=pull_every)
        return np.mean(read_curve(RunFolder(run.path), "actors/policy_lag")[1])

    assert lag(30) > lag(1) + 5


def test_a_replay_buffer_ends_with_its_run(train):
    def buffers():
        return sum(type(thing) is UniformReplay for thing in gc.get_objects())

    gc.collect()
    before = buffers()
    train("sac", "Pendulum-v1")
    assert buffers() == before
