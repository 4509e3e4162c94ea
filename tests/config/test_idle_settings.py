"""No option is accepted and then ignored in silence."""

import pytest

import tfrl
from tests.inspecting import plan_for
from tfrl.config.algorithms import ALGORITHMS, is_offline
from tfrl.planning.idle import idle_notices
from tfrl.planning.plan import make_plan
from tfrl.training.request import make_request


@pytest.mark.parametrize(
    ("algo", "idle", "waking"),
    [
        ("ppo", {"network__memory_size": 8}, {"network__memory": "gru"}),
        ("a2c", {"network__sigma_init": 0.1}, {"network__noisy": True}),
        ("ppo", {"env__step_timeout": 5}, {"env__backend": "subprocess"}),
        ("ppo", {"run__eval_episodes": 0, "run__eval_seed": 3}, {"run__eval_episodes": 1}),
        ("ppo", {"algorithm__epochs": 1, "algorithm__target_kl": 0.1}, {"algorithm__epochs": 2}),
        ("ppo", {"run__eval_max_steps": 300}, {"env__max_episode_steps": 400}),
        ("sac", {"algorithm__priority_exponent": 0.1}, {"algorithm__prioritized": True}),
        ("sac", {"algorithm__critic_warmup_steps": 50}, {"algorithm__warmup_steps": 40}),
    ],
)
def test_a_setting_draws_a_notice_unless_it_has_an_effect(algo, idle, waking):
    [notice] = idle_notices(plan_for(algo, "Pendulum-v1", **idle))
    assert notice.startswith(f"{[*idle][-1].replace('__', '.')} has no effect: ")
    assert not list(idle_notices(plan_for(algo, "Pendulum-v1", **idle | waking)))


def test_a_flag_that_loses_to_an_override_is_named(messages):
    make_request(None, "ppo", "Pendulum-v1", None, 100, {"run.steps": 200, "run.seed": 1}, seed=1)
    assert messages == ["run.steps is given twice: 200 is used, and not 100."]


def test_the_first_spread_is_for_continuous_actions_on_policy():
    cases = ("ppo", "Pendulum-v1"), ("ppo", "CartPole-v1"), ("sac", "Pendulum-v1")
    plans = [plan_for(*case, network__log_std_init=-1.25) for case in cases]
    assert [len(list(idle_notices(plan))) for plan in plans] == [0, 1, 1]


@pytest.mark.parametrize("algo", [x for x in ALGORITHMS if not is_offline(x)])
def test_a_config_with_every_key_draws_none(algo):
    whole = plan_for(algo, "CartPole-v1", run__eval_episodes=0).config.model_dump()
    assert not list(idle_notices(make_plan(tfrl.Config.model_validate(whole))))


def test_evaluation_names_what_it_cannot_use(messages):
    overrides = {"env.backend": "subprocess", "env.max_episode_steps": 5}
    tfrl.evaluate(lambda _: 0, "CartPole-v1", 1, stochastic=True, overrides=overrides)
    idle = [text.partition(" has no effect")[0] for text in messages if "no effect" in text]
    assert idle == ["env.backend", "stochastic"]
