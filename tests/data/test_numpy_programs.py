"""Acting in NumPy, against TensorFlow running the same graph."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from tests import toy_envs
from tests.inspecting import ROOT, plan_for
from tfrl.data.exploration import Explorer
from tfrl.learning.agent import Agent
from tfrl.numpy_programs import NumpyProgram
from tfrl.programs import Program, specs_like
from tfrl.trainers.environments import open_collector

REMEMBERS = {"network__previous_action": True, "network__previous_reward": True}


def integers():
    counters = {
        "far": spaces.Box(0, 10**9, (2,), np.int64),
        "near": spaces.Box(-3, 9, (), np.int64),
    }
    choices = {"a": spaces.MultiDiscrete([2, 5]), "b": spaces.Discrete(3)}
    return toy_envs.Sampled(spaces.Dict(counters | choices), spaces.Box(-3, 9, (2,), np.int32))


@pytest.mark.parametrize(
    ("algo", "env", "changes"),
    [
        ("ppo", toy_envs.nested, {"network__memory": "lstm", **REMEMBERS}),
        ("a2c", toy_envs.Masked, {"network__memory": "gru", "network__noisy": True}),
        ("a2c", integers, {"network__activation": "relu"}),
        ("a2c", "Taxi-v4", {}),
        ("sac", toy_envs.nested, {"algorithm__warmup_steps": 0}),
        ("sac", "Pendulum-v1", {}),
        (f"{ROOT}/examples/td3.py:TD3", "Pendulum-v1", {"algorithm__warmup_steps": 0}),
    ],
)
def test_a_small_policy_acts_in_numpy_as_it_does_in_tensorflow(algo, env, changes):
    plan = plan_for(algo, env, **changes)
    agent = Agent(plan.config, plan.facts.spaces)
    warmup = getattr(plan.config.algorithm, "warmup_steps", 0)
    explorer = Explorer(plan.config, agent.policy, lambda: agent.counters.steps < warmup)
    collector, programs = open_collector(plan, explorer, 0), []

    def both(*arguments):
        first = programs[:1] or [Program(collector._choose, *specs_like(arguments), jit=False)]
        programs.extend(first)
        ours, theirs = collector._in_numpy(*arguments), programs[0](*arguments)
        assert {k: x.dtype for k, x in ours.items()} == {k: x.dtype for k, x in theirs.items()}
        for name, values in theirs.items():
            np.testing.assert_allclose(ours[name], values, rtol=1e-4, atol=1e-5, err_msg=name)
        return ours

    collector._act = both
    for seed in range(2):  # the second rollout must see new weights
        for variable in agent.policy.trainable_variables:
            variable.assign(tf.random.stateless_normal(variable.shape, [seed, 1], stddev=0.4))
        collector.collect()
    assert len(programs) >= 10


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[..., ::-2, None, 1:],
        lambda x: x[-1, :, 2],
        lambda x: tf.split(x, 2, axis=-2)[1],
        lambda x: tf.gather(x, [[2, 0]], axis=1),
        tf.round,
        lambda x: tf.sigmoid(1e3 * x),
        lambda x: tf.one_hot(tf.cast(x, tf.int32), 2),
    ],
)
def test_ops_with_attributes(function):
    x = np.arange(-12, 12, dtype=np.float32).reshape(2, 4, 3) / 2
    traced = tf.function(lambda x: {"y": function(x)}, autograph=False).get_concrete_function(x)
    program = NumpyProgram.of(traced)
    program.load([])
    np.testing.assert_allclose(program(x)["y"], function(tf.constant(x)), atol=1e-7, strict=True)


@pytest.mark.parametrize(
    "function",
    [tf.math.erf, lambda x: tf.matmul(x, x, transpose_b=True), lambda x: x @ tf.ones([2, 2**20])],
)
def test_what_numpy_should_not_run_is_left_to_tensorflow(function):
    traced = tf.function(lambda x: {"y": function(x)}, autograph=False)
    assert NumpyProgram.of(traced.get_concrete_function(tf.TensorSpec([2, 2]))) is None
