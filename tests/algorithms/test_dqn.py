"""DQN's targets, its exploration, and what it learns."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests import toy_envs
from tests.inspecting import collect_from, last_checkpoint, plan_for
from tfrl.data.transitions import Transitions
from tfrl.learning.agent import Agent


class Forbidding(toy_envs.Toy):
    """The last of three actions is never allowed."""

    action_space = gym.spaces.Discrete(3)

    def info(self):
        return {"action_mask": [1, 1, 0]}


class Dials(toy_envs.Toy):
    """One step. Each of two dials pays for pointing at its own entry of the observation."""

    observation_space = action_space = gym.spaces.MultiDiscrete([3, 4])
    length = 1

    def begin(self):
        self.goal = self.np_random.integers([3, 4])

    def observe(self):
        return self.goal

    def reward(self, action):
        return float(np.sum(action == self.goal))


def constant_dqn(env, online, target=None, **changes):
    """One whose networks give these outputs, whatever they observe."""
    plan = plan_for("dqn", env, network__hidden=[], **changes)
    dqn = Agent(plan.config, plan.facts.spaces).learner
    for network, outputs in ((dqn.online, online), (dqn.target, target or online)):
        network.head.layer.kernel.assign(tf.zeros(network.head.layer.kernel.shape))
        network.head.layer.bias.assign(outputs)
    return plan, dqn


@pytest.mark.parametrize(
    ("double", "dueling", "next_value"),
    [(True, False, 4), (False, False, 5), (True, True, 7 + 4 - 6), (False, True, 7 + 5 - 6)],
)
def test_targets_by_hand_never_bootstrap_from_a_masked_action(double, dueling, next_value):
    online, target = [2, 1, 9] + [0] * dueling, [4, 5, 9] + [7] * dueling
    _, dqn = constant_dqn(
        Forbidding, online, target, algorithm__double=double, algorithm__dueling=dueling
    )
    inputs = {"observation": tf.zeros([2, 1]), "action_mask": tf.constant([[1, 1, 0]] * 2, "uint8")}
    batch = Transitions(inputs, None, tf.ones(2), tf.constant([False, True]), inputs, None, 0.25)
    np.testing.assert_allclose(dqn.targets(batch), [1 + 0.25 * next_value, 1], rtol=1e-6)


@pytest.mark.parametrize(("held", "repeats"), [(1, 0.8**2 + 0.2**2), (4, 0.75 + 0.25 * 0.68)])
def test_epsilon_is_spread_over_the_allowed_actions_and_may_be_held(held, repeats):
    plan, dqn = constant_dqn(
        Forbidding,
        [2, 1, 9, 0],
        env__count=64,
        algorithm__rollout_steps=2,
        algorithm__held_noise_steps=held,
    )
    dqn.online.head.epsilon.assign(0.4)
    collect = collect_from(plan, dqn.online)
    actions = np.concatenate([collect().action for _ in range(100)])[1:, :, 0].astype(int)
    np.testing.assert_allclose(np.bincount(actions.ravel()) / actions.size, [0.8, 0.2], atol=0.02)
    assert np.mean(actions[1:] == actions[:-1]) == pytest.approx(repeats, abs=0.02)


def test_each_part_is_learnt_and_value_and_sample_mean_what_they_say(train):
    run = train(
        "dqn",
        Dials,
        run__steps=3000,
        network__hidden=[32],
        optimizer__learning_rate=0.01,
        optimizer__schedule="linear",
        algorithm__epsilon=0.3,
    )
    policy, export = tfrl.load(run.path, checkpoint="last"), tfrl.load(run.path / "saved_model")
    assert tfrl.evaluate(export, Dials, episodes=30).mean_return == 2
    assert policy.value([1, 2]) == pytest.approx(2, abs=0.1)
    chances = np.exp([policy.log_prob([1, 2], action) for action in ([1, 2], [0, 2], [0, 0])])
    np.testing.assert_allclose(chances, [0.8 * 0.775, 0.1 * 0.775, 0.1 * 0.075], rtol=1e-4)
    sampled, _ = export.act_batch(np.tile([1, 2], (4000, 1)), stochastic=True)
    assert (sampled == [1, 2]).all(axis=1).mean() == pytest.approx(chances[0], abs=0.04)


def test_a_fine_tuned_run_has_its_parents_head_and_its_own_epsilon(train):
    env = toy_envs.Toy
    parent = train("dqn", env, algorithm__dueling=False, algorithm__epsilon=1)
    child = train("dqn", env, run__init_from=parent.path, algorithm__epsilon=0, run__steps=8)
    chances = np.exp([tfrl.load(child.path).log_prob([0.0], action) for action in (0, 1)])
    assert sorted(chances) == [0, 1]


def test_stacked_frames_are_stored_once_and_resume(train, tmp_path):
    changes = {"env__count": 1, "algorithm__warmup_steps": 100, "run__eval_episodes": 0}
    run = train("dqn", "ALE/Pong-v5", run__steps=120, **changes)
    tfrl.resume(run.path, steps=200)
    held = last_checkpoint(run.path)["trainer"]["replay"]["observation"]
    assert held["frames"].shape[1:] == (84, 84)
    assert len(held["frames"]) > 200
    assert len(held["whole"]) <= 4
