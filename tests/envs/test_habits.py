"""An env with an everyday habit trains, or is refused or warned of before training."""

import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tfrl
from tests import toy_envs
from tests.inspecting import collect_from, plan_for
from tfrl.learning.agent import Agent
from tfrl.seeds import global_generator_states


def first_rollout(env):
    plan = plan_for("a2c", env)
    return collect_from(plan, Agent(plan.config, plan.facts.spaces).policy)()


def sampled(observation=toy_envs.UNIT, action=toy_envs.Toy.action_space):
    return lambda: toy_envs.Sampled(observation, action)


class Table:
    """Has a shape and no dtype, as a pandas DataFrame has."""

    shape = (2, 1)

    def __array__(self, dtype=None, copy=None):
        return np.array([[1.0], [2.0]])


def test_a_table_is_read_as_its_array():
    class Tabular(toy_envs.Toy):
        observation_space, observe = spaces.Box(0, 9, (2, 1)), staticmethod(Table)

    assert first_rollout(Tabular).inputs["observation"][2, 0].numpy().tolist() == [[1], [2]]


def test_a_discrete_action_serves_as_an_int_and_as_a_numpy_integer():
    class Fussy(toy_envs.Toy):
        def reward(self, action):
            return isinstance(action, int) and action.item() == action.astype(float) == action

    assert np.all(first_rollout(Fussy).reward[1:6] == 1)


def test_a_value_that_its_dtype_would_wrap_round_is_refused():
    class Overflowing(toy_envs.Toy):
        observation_space = spaces.Box(0, 255, (1,), np.uint8)

        def observe(self):
            return np.array([300])

    with pytest.raises(tfrl.InputError, match="holds 300, which its space's dtype uint8 cannot"):
        plan_for("a2c", Overflowing)


def test_the_first_layer_grows_with_the_choices_that_there_are():
    plan = plan_for("a2c", sampled(spaces.MultiDiscrete([2] * 49 + [20_000])))
    assert Agent(plan.config, plan.facts.spaces).policy.torso.hidden[0].kernel.shape[0] == 20_098


@pytest.mark.parametrize(
    ("algo", "env", "changes", "message"),
    [
        ("ppo", toy_envs.Toy, {"algorithm__epochs": 10**9}, "epochs is 1,000,000,000, and its"),
        ("sac", toy_envs.Toy, {"algorithm__updates_per_step": 1e9}, "limit is 10,000"),
        ("a2c", toy_envs.Toy, {"run__eval_episodes": 10**9}, "limit is 1,000,000"),
        ("a2c", sampled(spaces.Discrete(10**11)), {}, "from 100,000,000,000 inputs"),
        (
            "a2c",
            sampled(action=spaces.Discrete(10**6)),
            {"env__count": 10**5},
            "An update of 3,200,",
        ),
        ("a2c", sampled(action=spaces.Discrete(10**9)), {}, "1,000,000,000 choices"),
    ],
)
def test_sizes_past_a_limit_are_refused(algo, env, changes, message):
    with pytest.raises(tfrl.InputError, match=message):
        plan_for(algo, env, **changes)


def test_a_large_image_is_refused_for_its_encoder(monkeypatch):
    monkeypatch.setattr("tfrl.planning.memory.machine_memory", lambda: 4 * 2**30)
    with pytest.raises(tfrl.InputError, match="The nature_cnn of 'observation'"):
        plan_for("a2c", sampled(spaces.Box(0, 255, (1080, 1920), np.uint8)))


@pytest.mark.parametrize("method", ["__init__", "begin"])
def test_an_env_that_exits_is_refused(method):
    env = type("Exiting", (toy_envs.Toy,), {method: lambda *_: sys.exit(0)})
    with pytest.raises(tfrl.InputError, match="SystemExit"):
        plan_for("a2c", env)


def test_a_flag_beyond_one_draws_a_notice(messages):
    class Counting(toy_envs.Toy):
        observation_space = spaces.Box(0, 1, (1,), bool)

        def observe(self):
            return np.array([2 * (self.t == 2)])

    plan_for("a2c", Counting)
    assert any("outside the bounds" in text for text in messages)


@pytest.mark.parametrize("backend", ["sync", "subprocess"])
def test_an_env_with_a_past_and_dice_of_its_own_gets_the_same_score_each_time(train, backend):
    scores, before = set(), global_generator_states()
    callbacks = [lambda progress: scores.add(progress.eval_return)]
    changes = {"env__backend": backend, "run__eval_every": 100, "run__eval_episodes": 5}
    run = train("a2c", "tests.toy_envs:Calendar", callbacks, **changes)
    assert scores - {None} == {tfrl.evaluate(run.path, episodes=5).mean_return}
    assert global_generator_states() == before


def test_a_resume_records_another_env_and_chooses_afresh_under_another_limit(train):
    run = train("a2c", "tests.toy_envs:Toy", run__eval_max_steps=7)
    run = tfrl.resume(run.path, toy_envs.Forever, steps=240, overrides={"run.eval_max_steps": 3})
    assert run.summary["best_return"] == 3
    assert tfrl.load(run.path).metadata["env"]["id"] == "tests.toy_envs:Forever"


def test_a_policy_takes_what_its_env_gives_and_nothing_that_would_be_cut(train):
    space = spaces.Dict(frame=spaces.Box(0, 9, (2,), np.uint8), action_mask=spaces.MultiBinary(2))
    policy = tfrl.load(train("a2c", sampled(space, spaces.Box(-1, 1, (2,)))).path)
    observation = {"frame": np.array([3, 9]), "action_mask": np.array([1, 0])}
    assert policy.act(observation)[0].shape == (2,)
    for frame in (np.array([3, 9]) / 255, np.array([3, 300])):
        with pytest.raises(tfrl.InputError, match="which is no uint8"):
            policy.act(observation | {"frame": frame})


def test_a_score_names_the_wrappers_and_keeps_the_limit_that_it_depends_on(train, messages):
    wrappers = [f"gymnasium.wrappers:{x}" for x in ("NormalizeObservation", "NormalizeReward")]
    run = train("a2c", "tests.toy_envs:Forever", env__wrappers=wrappers, run__eval_max_steps=7)
    assert any("will not hold NormalizeObservation. " in text for text in messages)
    assert tfrl.load(run.path / "saved_model").metadata["wrappers_left_out"] == [
        "NormalizeObservation"
    ]
    assert tfrl.evaluate(run.path, episodes=2).mean_length == 7


def test_the_callers_own_env_is_left_open_and_as_it_is(tmp_path):
    env, closed = gym.make("CartPole-v1", render_mode="rgb_array"), []
    env.close = lambda: closed.append(True)
    tfrl.evaluate(lambda _: 0, env, episodes=1, video=tmp_path / "clip.gif")
    assert not closed
    with pytest.raises(tfrl.InputError, match="already made"):
        tfrl.evaluate(lambda _: 0, env, overrides={"env.kwargs.g": 1})
