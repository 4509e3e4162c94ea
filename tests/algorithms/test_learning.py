"""Learning on small envs whose answers are known."""

import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests import toy_envs
from tests.conftest import ALGORITHMS
from tests.inspecting import last_agent, same_learners

RAW = {
    "algorithm__gamma": 0.9,
    "algorithm__normalize_rewards": False,
    "network__normalize_observations": False,
    "optimizer__name": "adam",
    "optimizer__learning_rate": 0.05,
    "optimizer__schedule": "linear",
    "optimizer__clip_norm": None,
    "run__eval_episodes": 0,
}


def learnt_values(train, algo, env, observations, **changes):
    if algo == "sac":
        own = {
            "algorithm__initial_temperature": 1e-6,
            "algorithm__temperature_learning_rate": 0,
            "algorithm__tau": 0.5,
            "algorithm__updates_per_step": 0.1,
            "optimizer__decay": 0.9,
        }
    else:
        # These observations are zeros, which no relu would pass on.
        own = {"algorithm__entropy_weight": 0, "network__activation": "tanh"}
        own["network__layer_norm"] = False
        if algo == "a2c":
            own["algorithm__rollout_steps"] = 5  # for enough updates to settle
    agent = last_agent(train(algo, env, **RAW | own | changes).path)
    inputs = {"observation": tf.constant(observations, tf.float32)[:, None]}
    if algo == "sac":
        return np.mean(
            agent.learner.critics.by_choice(inputs, tf.zeros([len(observations), 0])), (0, 2)
        )
    return agent.policy.unroll({"observation": inputs["observation"][None]}, {}).values[0]


@pytest.mark.parametrize("algo", ["a2c", "ppo", "a3c", "impala", "sac"])
@pytest.mark.quick("ppo", "sac", "impala")
def test_a_time_limit_bootstraps(train, algo):
    found = learnt_values(
        train, algo, toy_envs.Forever, [0], env__max_episode_steps=5, run__steps=8000
    )
    np.testing.assert_allclose(found, [10], atol=0.3)


@pytest.mark.parametrize("algo", ["a2c", "sac"])
@pytest.mark.quick("a2c")
def test_the_bootstrap_is_from_the_final_observation(train, algo):
    # From the next episode's first observation instead, the values would be 4.5 and 5.5.
    found = learnt_values(
        train, algo, toy_envs.TwoRooms, [0, 1], env__max_episode_steps=1, run__steps=8000
    )
    np.testing.assert_allclose(found, [9, 10], atol=0.3)


@pytest.mark.parametrize("algo", ["ppo", "sac"])
@pytest.mark.quick("ppo")
def test_a_termination_does_not_bootstrap(train, algo):
    found = learnt_values(train, algo, toy_envs.LateReward, [0, 1], run__steps=4000)
    np.testing.assert_allclose(found, [0.9, 1], atol=0.03)


@pytest.mark.parametrize("algo", [name for name in ALGORITHMS if name != "silcr"])
@pytest.mark.quick("ppo", "sac")
def test_continuous_actions_are_learnt_within_odd_bounds(train, algo):
    run = train(
        algo,
        toy_envs.Target,
        env__count=16,
        env__max_episode_steps=1,
        optimizer__name="adam",
        optimizer__learning_rate=0.02,
        optimizer__schedule="linear",
        run__steps=4000 if algo == "sac" else 12_000,
        run__eval_episodes=20,
    )
    assert run.summary["best_return"] > -0.15  # the best constant action scores -0.25


@pytest.mark.parametrize(
    ("algo", "memory"),
    [("a2c", "lstm"), ("ppo", "gru"), ("a3c", "lstm"), ("impala", "lstm"), ("reinforce", "gru")],
)
@pytest.mark.parametrize("remembers", [True, False])
@pytest.mark.quick("ppo", "a2c")
def test_a_cue_takes_memory(train, algo, memory, remembers):
    run = train(
        algo,
        toy_envs.Cue,
        env__count=16,
        env__max_episode_steps=4,
        network__memory=memory if remembers else "none",
        network__memory_size=16,
        optimizer__name="adam",
        optimizer__learning_rate=0.01,
        run__steps=8000,
        run__eval_episodes=20,
    )
    score = tfrl.evaluate(run.path / "saved_model", toy_envs.Cue, episodes=60, seed=100).mean_return
    assert score == 1 if remembers else score < 0.7


def test_noisy_layers_learn_and_are_quiet_in_the_export(train):
    own = {"algorithm__rollout_steps": 8, "optimizer__learning_rate": 0.005, "run__steps": 6000}
    run = train("a2c", toy_envs.Target, network__noisy=True, **own)
    agent = last_agent(run.path)
    inputs = {"observation": tf.constant([[0.5]])}
    quiet, noisy = (agent.policy.step(inputs, {}, noisy=flag)[0] for flag in (False, True))
    action, _ = tfrl.load(run.path, checkpoint="last").act([0.5])
    assert not np.allclose(quiet, noisy)
    np.testing.assert_allclose(action, 4.5 + 2.5 * quiet[0], rtol=1e-5)
    assert action[0] == pytest.approx(3.5, abs=0.4)


@pytest.mark.parametrize(("algo", "same"), [("silcr", True), ("sac", False)])
@pytest.mark.slow
def test_only_silcr_is_blind_to_when_rewards_are_paid(train, algo, same):
    expert = {"algorithm__expert_buffer_size": 60} if algo == "silcr" else {}
    paths = [
        train(
            algo,
            "Pendulum-v1",
            env__max_episode_steps=20,
            env__delay_rewards=delayed,
            run__steps=600,
            **expert,
        ).path
        for delayed in (False, True)
    ]
    assert last_agent(paths[0]).counters.updates > 100
    assert same_learners(*paths) == same
