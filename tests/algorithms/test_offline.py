"""Learning from logs, on tasks whose answers are known."""

from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests import toy_envs
from tests.inspecting import last_agent, plan_for
from tfrl.algorithms.iql import IQL
from tfrl.data.logged import LoggedSteps
from tfrl.data.transitions import Window
from tfrl.learning.agent import Agent
from tfrl.networks.actions import ActionCodec
from tfrl.networks.distributions import ActionDistribution
from tfrl.spaces import Spaces


@pytest.fixture
def logs(tmp_path):
    def logs(rule, env, episodes=300):
        tfrl.record(rule, tmp_path / "logs.parquet", env=env, episodes=episodes, seed=1000)
        return tmp_path / "logs.parquet"

    return logs


def score(run, env):
    return tfrl.evaluate(run.path / "saved_model", env, episodes=50, seed=100).mean_return


def test_bc_clones_a_continuous_rule_with_no_env(train, logs):
    data = logs(lambda x: x + 3, toy_envs.Target)
    keys = {"data__path": data, "run__eval_episodes": 0, "run__eval_every": 100}
    run = train("bc", None, run__steps=600, optimizer__schedule="cosine", **keys)
    assert score(run, toy_envs.Target) > -0.03  # the best constant action scores -0.25
    assert run.summary["best_return"] is None and run.summary["best_metric"] < 0


@pytest.mark.parametrize("memory", ["gru", "none"])
def test_bc_needs_memory_to_clone_a_rule_that_has_one(train, logs, memory):
    class Remembering:
        def act(self, observation, state=None, **_):
            cue = int(observation[0] > 0) if state is None else state
            return cue, cue

    keys = {"network__memory": memory, "algorithm__sequence_steps": 8}
    run = train("bc", toy_envs.Cue, data__path=logs(Remembering(), toy_envs.Cue, 100), **keys)
    assert score(run, toy_envs.Cue) == 1 if memory == "gru" else score(run, toy_envs.Cue) < 0.7


@pytest.mark.parametrize(("algo", "expected"), [("iql", 1), ("bc", 0)])
def test_only_iql_finds_what_pays_later_in_mostly_poor_logs(train, logs, algo, expected):
    generator = np.random.default_rng(0)
    data = logs(lambda x: int(generator.random() < 0.3), toy_envs.Corridor)
    run = train(algo, None, data__path=data, run__steps=1000, run__eval_episodes=0)
    assert score(run, toy_envs.Corridor) == expected


@pytest.mark.parametrize("unit", [1e-4, 1e4])
@pytest.mark.parametrize(("error", "scaled"), [(0, 1), (2, 3 / 5)])
def test_iql_trusts_advantages_less_when_its_critics_err(unit, error, scaled):
    learner = SimpleNamespace(settings=SimpleNamespace(advantage_weight=3.0))
    advantages, errors = unit * tf.constant([[4.0, 10.0], [error, -error]])
    weights = IQL.weights(learner, advantages, errors, tf.constant([0.5, 0.5]))
    np.testing.assert_allclose(weights, np.exp([-3 * scaled, 3 * scaled]), rtol=1e-4)


@pytest.mark.parametrize(("reward", "terminated", "value"), [(1, 1, 1), (1e4, 0, 2e4)])
def test_iqls_values_bootstrap_unless_a_step_terminated(train, tmp_path, reward, terminated, value):
    rows = [f"{n},0.5,{n % 2},{reward},{terminated}\n{n},0.5,,," for n in range(20)]
    rows.append("unfinished,0.5,0,0,0")  # counted as an end, it would pull the value down
    (tmp_path / "a.csv").write_text(
        "\n".join(["episode,observation,action,reward,terminated", *rows])
    )
    keys = {"algorithm__gamma": 0.5, "algorithm__tau": 0.2, "optimizer__schedule": "cosine"}
    keys |= {"network__normalize_observations": False, "optimizer__learning_rate": 0.03}
    run = train(
        "iql", None, data__path=tmp_path / "a.csv", run__steps=600, run__eval_episodes=0, **keys
    )
    assert tfrl.load(run.path).value([0.5]) == pytest.approx(value, rel=0.02)


@pytest.mark.parametrize("algo", ["bc", "iql"])
@pytest.mark.parametrize("env", [toy_envs.nested, toy_envs.Masked])
@pytest.mark.quick("nested-iql")
def test_nested_and_masked_actions(train, tmp_path, algo, env):
    player = train("a2c", env, run__steps=20)
    tfrl.record(player.path, tmp_path / "a.csv", env=env, episodes=10, stochastic=True)
    run = train(algo, env, data__path=tmp_path / "a.csv", run__steps=64)
    assert last_agent(run.path).counters.updates == 64
    assert score(run, env) > 0  # these envs raise on an action that is not allowed


def test_held_out_episodes_are_never_drawn(logs):
    plan = plan_for("bc", toy_envs.Target, data__path=logs(lambda x: x + 3, toy_envs.Target, 50))
    steps = LoggedSteps(
        plan.dataset, Agent(plan.config, plan.facts.spaces).policy, Window(1), False
    )
    held_out = steps.inputs["observation"].take(steps.hold_out())
    drawn = steps.sample((1, 2000), np.random.default_rng(0)).inputs["observation"]
    assert (len(held_out), len(np.unique(drawn))) == (5, 45)
    assert not np.isin(held_out, drawn).any()


def test_a_smoothed_log_prob_is_the_mean_over_disturbed_actions():
    action_space = toy_envs.spaces.Tuple([toy_envs.spaces.Discrete(3), toy_envs.UNIT])
    codec, count = ActionCodec(Spaces(toy_envs.UNIT, action_space, "info")), 200_000
    logits, mean, mask = (
        tf.constant([row] * count) for row in ([0.3, 2.0, -1.0], [0.2], [True, False, True])
    )
    distribution = ActionDistribution(codec, logits, mean, tf.constant([-1.0]), mask)
    generator = np.random.default_rng(0)
    choices = np.where(generator.random(count) < 0.4, generator.choice([0, 2], count), 0)
    disturbed = np.float32([choices, generator.normal(0.5, 0.4, count)]).T
    smoothed = distribution.smoothed_log_prob(tf.constant([[0, 0.5]] * count), 0.4)
    assert float(smoothed[0]) == pytest.approx(np.mean(distribution.log_prob(disturbed)), abs=0.01)
