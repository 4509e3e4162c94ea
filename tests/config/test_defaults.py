"""Defaults follow the task, and fit whatever a config does give."""

import pytest

import tfrl
from tfrl.config.loading import load_config
from tfrl.planning.plan import make_plan
from tfrl.training.request import make_request


def resolved(env="CartPole-v1", algo="ppo", **changes):
    given = {key.replace("__", "."): value for key, value in changes.items()}
    return make_plan(load_config({"env": {"id": env}, "algorithm": {"name": algo}}, given)).config


def test_ppos_batch_grows_with_the_budget_and_its_rate_falls():
    short, usual, long = (resolved(run__steps=steps) for steps in (20_000, 100_000, 10**6))
    assert [x.env.count * x.algorithm.rollout_steps for x in (short, usual, long)] == [
        512,
        1024,
        4096,
    ]
    assert long.optimizer.learning_rate < usual.optimizer.learning_rate
    assert resolved(env__count=2).algorithm.rollout_steps == 512


def test_ppo_keeps_exploring_in_a_grid_world():
    weights = [resolved(env).algorithm.entropy_weight for env in ("FrozenLake-v1", "CartPole-v1")]
    assert weights == [0.01, 0]


def test_longer_episodes_get_longer_horizons():
    short, long = (resolved(env__max_episode_steps=limit).algorithm for limit in (100, 2000))
    assert (short.gamma, short.gae_lambda, long.gamma, long.gae_lambda) == (0.99, 0.8, 0.995, 0.95)


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm__minibatches": 2048, "run__steps": 1000},
        {"algorithm__minibatches": 16, "network__memory": "gru"},
        {"algorithm__rollout_steps": 1, "env__count": 3},
        {"env__count": 4096},
    ],
)
def test_the_other_defaults_fit_a_key_that_is_given_alone(changes):
    config = resolved(**changes)
    assert config.env.count * config.algorithm.rollout_steps >= config.algorithm.minibatches


@pytest.mark.parametrize("minibatches", [1, 2, 8, 16])
def test_reinforce_has_a_sequence_for_each_minibatch(minibatches):
    config = resolved(algo="reinforce", network__memory="gru", algorithm__minibatches=minibatches)
    assert config.env.count % minibatches == 0


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["reinforce", "a2c", "ppo", "a3c", "impala"])
@pytest.mark.parametrize("seed", range(3))
def test_defaults_solve_cartpole(tmp_path, algo, seed):
    config = {"env": {"id": "CartPole-v1"}, "algorithm": {"name": algo}}
    run = tfrl.train(config, steps=200_000, seed=seed, out=tmp_path)
    assert tfrl.evaluate(run.path, episodes=50, seed=1000).mean_return >= 475


def test_ppos_critic_keeps_ahead_of_the_actors_rate():
    assert resolved().algorithm.critic_learning_rate == 2.5 * resolved().optimizer.learning_rate
    assert resolved(optimizer__learning_rate=2).algorithm.critic_learning_rate == 5
    falling = resolved(optimizer__learning_rate={"start": 2, "end": 1}).algorithm
    assert falling.model_dump()["critic_learning_rate"] == {"start": 5, "end": 2.5}


@pytest.mark.parametrize("count", [3, 7, 19])
def test_ppo_keeps_its_minibatches_for_any_number_of_envs(count):
    assert resolved(env__count=count).algorithm.minibatches == 8


def test_a_preset_fine_tunes_a_run_with_another_network(tmp_path):
    tiny = {"network.hidden": [8], "run.eval_episodes": 1, "run.jit": False}
    config = {"env": {"id": "CartPole-v1"}, "algorithm": {"name": "ppo"}}
    tfrl.train(config, steps=100, out=tmp_path, overrides=tiny)
    own = {"run.init_from": str(tmp_path), "env.wrappers": []}
    request = make_request("cartpolehidden-ppo", None, None, None, None, own)
    assert make_plan(request.config).config.network.hidden == [8]
