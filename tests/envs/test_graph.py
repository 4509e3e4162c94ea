import copy

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests.inspecting import plan_for
from tfrl.envs.graph.lookup import graph_form
from tfrl.envs.steps import RESET, RUNNING, TRUNCATED
from tfrl.trainers.environments import open_envs

CLASSICS = [
    ("CartPole-v1", {}),
    ("CartPole-v1", {"sutton_barto_reward": True}),
    ("Pendulum-v1", {"g": 8.0}),
    ("Acrobot-v1", {}),
    ("MountainCar-v0", {}),
    ("MountainCarContinuous-v0", {}),
]


def energetic_action(env, observation):
    """Mostly pushes the way things are moving, so that walls, limits and goals are reached."""
    if env.np_random.random() < 0.2 or "CartPole" in env.spec.id:
        return env.action_space.sample()
    sign = 1 if observation[-1] > 0 else -1
    is_discrete = isinstance(env.action_space, gym.spaces.Discrete)
    return 1 + sign if is_discrete else sign * env.action_space.high


@pytest.mark.parametrize(("env_id", "kwargs"), CLASSICS)
def test_graph_forms_follow_the_real_env_step_for_step(env_id, kwargs):
    env = gym.make(env_id, **kwargs)
    env.action_space.seed(0)
    observation, _ = env.reset(seed=0)
    steps = []
    for _ in range(1500):
        state, action = np.array(env.unwrapped.state), energetic_action(env, observation)
        observation, reward, terminated, truncated, _ = env.step(action)
        steps.append((state, action, observation, reward, terminated))
        if terminated or truncated:
            observation, _ = env.reset()
    states, actions, observations, rewards, ends = map(np.array, zip(*steps, strict=True))

    rules = graph_form(env)
    after, reward, terminated = rules.step(
        tf.constant(states, tf.float32), tf.constant(actions), None
    )
    np.testing.assert_allclose(rules.observe(after), observations, atol=2e-4)
    np.testing.assert_allclose(reward, rewards, atol=1e-4)
    np.testing.assert_array_equal(terminated, ends)
    assert ends.any() or env_id == "Pendulum-v1"

    starts = rules.observe(rules.reset(2000, tf.constant([0, 1])))
    real_starts = np.array([env.reset()[0] for _ in range(2000)])
    for statistic in (np.min, np.max, np.std):
        np.testing.assert_allclose(statistic(starts, 0), statistic(real_starts, 0), 0.05, 1e-3)


@pytest.mark.parametrize("backend", ["graph", "sync"])
@pytest.mark.parametrize("delayed", [False, True])
def test_time_limits_resets_and_delayed_rewards(backend, delayed):
    plan = plan_for(
        "a2c",
        "MountainCar-v0",
        env__backend=backend,
        env__max_episode_steps=3,
        env__delay_rewards=delayed,
    )
    env = open_envs(plan, 0)
    action = {"action": np.ones(4, np.int64)}
    seeds = [[tf.constant([0, t])] if backend == "graph" else [] for t in range(6)]
    steps = [copy.deepcopy(env.step(action, *seed)) for seed in seeds]
    assert [int(s.status[0]) for s in steps] == [RESET, RUNNING, RUNNING, TRUNCATED, RESET, RUNNING]
    expected = [0, 0, 0, -3, 0, 0] if delayed else [0, -1, -1, -1, 0, -1]
    assert [float(step.reward[0]) for step in steps] == expected
    assert env.take_episodes() == {"episode/return": (-12, 4), "episode/length": (12, 4)}


class Diverging(tfrl.GraphEnv):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, count, seed):
        return tf.ones([count, 1])

    def step(self, state, action, seed):
        return state * 10, tf.zeros_like(state[:, 0]), state[:, 0] < 0


def test_a_graph_env_that_overflows_is_named(train):
    with pytest.raises(tfrl.RunError, match=r"(?s)Diverging: 'observation' holds NaN.*at step \d+"):
        train("a2c", Diverging, env__backend="graph", run__steps=1000)


@pytest.mark.parametrize(
    ("env", "changes", "message"),
    [
        ("Taxi-v4", {}, "has no graph form"),
        ("CartPole-v1", {"env__wrappers": ["gymnasium.wrappers.FlattenObservation"]}, "wrapper"),
    ],
)
def test_envs_without_a_graph_form_are_refused(env, changes, message):
    with pytest.raises(tfrl.InputError, match=message):
        plan_for("ppo", env, env__backend="graph", **changes)
