import math

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests.inspecting import last_checkpoint, plan_for, same_arrays, same_learners, stop_at
from tfrl import extend
from tfrl.config.loading import load_config
from tfrl.learning.agent import Agent


class Telling(extend.PPO):
    class Settings(extend.PPO.Settings):
        own_weight: extend.Scheduled[float] = 1.0

    traces = 0

    def loss(self, network, batch, weights):
        type(self).traces += 1
        loss, metrics = super().loss(network, batch, weights)
        names = "own_weight", "entropy_weight", "clip_range"
        return loss, metrics | {name: 1.0 * getattr(self.settings, name) for name in names}


def test_an_update_reads_each_schedule_at_its_step_and_is_traced_once(train):
    ends = {"own_weight": (-1, 3), "entropy_weight": (0.5, 0), "clip_range": (0.3, 0)}
    changes = {f"algorithm__{k}": {"start": a, "end": b} for k, (a, b) in ends.items()}
    changes |= {"algorithm__rollout_steps": 25, "algorithm__epochs": 1, "algorithm__minibatches": 1}
    seen, Telling.traces = [], 0
    train(
        Telling,
        "CartPole-v1",
        [seen.append],
        run__steps=500,
        run__log_every=1,
        run__jit=True,
        **changes,
    )
    began = np.array([0, *(progress.steps for progress in seen[:-1])]) / 500
    for name, (start, end) in ends.items():
        found = [progress.metrics[name] for progress in seen]
        np.testing.assert_allclose(found, np.interp(began, [0, 1], [start, end]), atol=1e-6)
    assert (len(seen) > 4, Telling.traces) == (True, 1)


def agent_with(algo="ppo", **changes):
    plan = plan_for(algo, "Pendulum-v1", run__steps=400, **changes)
    return Agent(plan.config, plan.facts.spaces)


@pytest.mark.parametrize(
    ("rate", "shape", "expected"),
    [
        (0.8, "constant", 0.8),
        (0.8, "linear", 0.6),
        (0.8, "cosine", 0.8 * math.cos(math.pi / 8) ** 2),
        ({"start": 0.8, "end": 0.4}, "constant", 0.7),
        ({"start": 0.8, "end": 0.4}, "cosine", 0.4 + 0.4 * math.cos(math.pi / 8) ** 2),
    ],
)
def test_the_learning_rate_a_quarter_of_the_way(rate, shape, expected):
    agent = agent_with(optimizer__learning_rate=rate, optimizer__schedule=shape)
    agent.counters.steps.assign(100)
    assert float(agent.learner.optimizer.learning_rate()) == pytest.approx(expected)


def test_weight_decay_is_adamw_on_the_matrices_alone():
    changes = {"optimizer__learning_rate": 0.1, "optimizer__clip_norm": None}
    learner = agent_with("sac", optimizer__weight_decay=0.5, **changes).learner
    ours = learner.critic_optimizer.variables
    for variable in ours:
        variable.assign_add(tf.ones(variable.shape))
    copies = [keras.Variable(variable.numpy()) for variable in ours]
    adamw = keras.optimizers.AdamW(0.1, weight_decay=0.5, epsilon=1e-8)
    adamw.exclude_from_weight_decay([copy for copy in copies if copy.shape[1] == 1])
    with tf.GradientTape() as tape:
        loss = tf.add_n([tf.reduce_sum(variable**3) for variable in ours])
    adamw.apply([3 * copy**2 for copy in copies], copies)
    learner.critic_optimizer.minimize(loss, tape)
    for found, expected in zip(ours, copies, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_schedules_matter_and_resume_exactly(train):
    keys = (
        "algorithm__tau",
        "algorithm__critic_learning_rate",
        "optimizer__clip_norm",
        "optimizer__weight_decay",
    )
    changes = {key: {"start": 0.01, "end": 0} for key in keys}
    whole = train("sac", "Pendulum-v1", **changes)
    part = train("sac", "Pendulum-v1", stop_at(100), **changes)
    assert same_learners(whole.path, tfrl.resume(part.path).path)
    steady = train("sac", "Pendulum-v1", **changes | {"algorithm__tau": 0.01})
    assert not same_arrays(*(last_checkpoint(x.path)["learner"] for x in (whole, steady)))


@pytest.mark.parametrize(("algo", "devices"), [("a3c", "cpu"), ("a2c", ["cpu:0", "cpu:1"])])
@pytest.mark.slow
def test_a_schedule_reaches_actors_and_replicas(train, algo, devices):
    seen, changes = [], {"run__steps": 1500, "run__log_every": 1, "run__jit": True}
    weight = {"start": 0, "end": 100}
    train(
        algo,
        "CartPole-v1",
        [seen.append],
        algorithm__entropy_weight=weight,
        algorithm__value_weight=0,
        run__device=devices,
        **changes,
    )
    last = seen[-1].metrics
    assert 75 < (last["loss/policy"] - last["loss/total"]) / last["loss/entropy"] < 101


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("algorithm.entropy_weight", {"start": 1}, "A schedule should be"),
        ("algorithm.entropy_weight", {"start": 1, "end": -1}, "greater than or equal to 0"),
        ("algorithm.clip_range", {"start": 0, "end": 1}, "greater than 0"),
        ("algorithm.gamma", {"start": 0.9, "end": 1}, "valid number"),
    ],
)
def test_a_wrong_schedule_is_refused(key, value, message):
    with pytest.raises(tfrl.InputError, match=f"'{key}' cannot be.*{message}"):
        load_config("cartpole-ppo", {key: value})
