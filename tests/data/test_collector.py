import time

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import toy_envs
from tests.inspecting import collect_from, last_checkpoint, plan_for, same_arrays, snapshot
from tfrl.data import pipelines
from tfrl.data.exploration import Explorer
from tfrl.graphs import graph_function
from tfrl.learning.agent import Agent
from tfrl.trainers.environments import open_collector

WITH_MEMORY = {"network__previous_action": True, "network__previous_reward": True}


def collecting(algo, env, **changes):
    plan = plan_for(algo, env, **changes)
    network = Agent(plan.config, plan.facts.spaces).policy
    for variable in network.trainable_variables:  # large weights make memory matter
        variable.assign(tf.random.stateless_normal(variable.shape, [0, 1], stddev=0.5))
    return network, collect_from(plan, network)


def test_the_layout_of_an_episode_end():
    _, collect = collecting("a2c", toy_envs.LateReward, algorithm__rollout_steps=5)
    rollout = snapshot(collect())
    assert rollout.valid[:, 0].tolist() == [False, True, True, False, True]
    assert rollout.terminated[:, 0].tolist() == [False, False, True, False, False]
    assert rollout.reward[:, 0].tolist() == [0, 0, 1, 0, 0]
    assert rollout.inputs["observation"][1:, 0, 0].tolist() == [0, 1, 1, 0, 1]
    assert not rollout.truncated.any()


@pytest.mark.parametrize(
    ("env", "changes"),
    [
        (toy_envs.nested, {"network__memory": "lstm", **WITH_MEMORY}),
        (toy_envs.Masked, {"network__memory": "gru", "network__shared": True, **WITH_MEMORY}),
        ("CartPole-v1", {"network__memory": "lstm", "env__backend": "graph"}),
        ("Pendulum-v1", {"network__noisy": True, "env__max_episode_steps": 4}),
    ],
)
def test_replay_gives_the_recorded_log_probabilities(env, changes):
    network, collect = collecting("impala", env, algorithm__rollout_steps=7, **changes)
    replay = graph_function(lambda r: _replayed(network, r))
    ends, bootstrap_value = 0, None
    for _ in range(6):
        rollout = collect()
        log_probs, values = replay(rollout)
        np.testing.assert_allclose(log_probs, rollout.behaviour_log_prob, atol=1e-4)
        if bootstrap_value is not None:
            np.testing.assert_allclose(values[0], bootstrap_value, atol=1e-4)
        bootstrap_value = values[-1]
        ends += np.sum(rollout.terminated | rollout.truncated)
    assert ends >= 4


def _replayed(network, rollout):
    prediction = network.unroll(rollout.inputs, rollout.memory, bootstrap=True)
    return prediction.distribution.log_prob(rollout.action), prediction.values


def test_each_episode_starts_with_no_memory():
    network, collect = collecting("ppo", toy_envs.Toy, network__memory="lstm", **WITH_MEMORY)
    values = _replayed(network, collect())[1].numpy()
    np.testing.assert_allclose(values[[7, 13]], values[[1, 1]], atol=1e-6)
    assert not np.allclose(values[1], values[2])


@pytest.mark.parametrize("backend", ["sync", "graph"])
def test_reinforce_gets_one_whole_episode_from_each_env(backend):
    _, collect = collecting("reinforce", "CartPole-v1", env__backend=backend)
    for _ in range(2):
        rollout = snapshot(collect())
        ended = rollout.terminated | rollout.truncated
        assert ended.sum(axis=0).tolist() == [1] * 4
        np.testing.assert_array_equal(rollout.valid.sum(axis=0), ended.argmax(axis=0))
        assert np.abs(rollout.inputs["observation"][1]).max() <= 0.05


@pytest.mark.parametrize("algo", ["ppo", "reinforce"])
def test_what_is_done_to_a_rollout_does_not_reach_the_next(algo):
    def second_rollout(scribbles):
        plan = plan_for(algo, "CartPole-v1", algorithm__normalize_rewards=True)
        keras.utils.set_random_seed(0)
        policy = Agent(plan.config, plan.facts.spaces).policy
        collector = open_collector(plan, Explorer(plan.config, policy), 0)
        for array in tf.nest.flatten(collector.collect()):
            array[...] = 7 if scribbles else array
        return snapshot(collector.collect()._replace(behaviour_log_prob=0))

    assert same_arrays(second_rollout(True), second_rollout(False))


def test_a_pipeline_does_not_read_ahead():
    made = []
    elements = pipelines.from_host(lambda: made.append(0) or np.float32(0), tf.TensorSpec([]))
    iterator = iter(elements)
    for _ in range(5):
        next(iterator)
    time.sleep(0.2)  # for a thread that did read ahead
    assert len(made) == 5


def test_unrolls_are_regrouped_whole():
    _, collect = collecting("impala", "CartPole-v1", network__memory="gru")
    rollouts = [snapshot(collect()) for _ in range(3)]
    like = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), rollouts[0])
    batches = pipelines.in_batches(pipelines.from_host(iter(rollouts).__next__, like), 6)
    joined = [
        tf.nest.flatten(tf.nest.map_structure(lambda *x: np.concatenate(x, 1), *each))
        for each in (rollouts, list(batches.take(2)))
    ]
    assert all(map(np.array_equal, *joined))


def test_compiling_the_update_leaves_a_seed_its_noise(train):
    """The observations' moments depend on the actions."""
    frozen = {"optimizer__learning_rate": 0, "run__eval_episodes": 0}
    runs = (train("a2c", "Pendulum-v1", run__jit=jit, **frozen) for jit in (True, False))
    first, second = (last_checkpoint(run.path)["learner"]["networks"] for run in runs)
    for name, weights in first.items():
        np.testing.assert_allclose(weights, second[name], rtol=1e-3, atol=1e-4)
