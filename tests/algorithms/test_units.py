"""Shifting and scaling what an env reports changes nothing that is learnt."""

import numpy as np
import pytest
from gymnasium import spaces

import tfrl
from tests.inspecting import plan_for
from tests.toy_envs import Sampled, Toy

GAUGES = f"{__name__}:Gauges"
LEARNS = {"optimizer__learning_rate": 0.01, "optimizer__schedule": "linear", "run__steps": 5000}
LEARNS |= {
    "network__log_std_init": -1,
    "env__count": 8,
    "env__max_episode_steps": 5,
    "run__eval_episodes": 0,
}


class Gauges(Toy):
    """Aim at the sum of a float and a flag. The other entries are a constant and noise."""

    action_space = spaces.Box(-2, 2, (1,), np.float32)

    def __init__(self, scales=(1, 1, 1), shifts=(0, 0, 0), pay=1, most=(1, 9)):
        self.scales, self.shifts, self.pay = np.array(scales), np.array(shifts), pay
        self.observation_space = spaces.Dict(
            floats=spaces.Box(-np.inf, np.inf, (3,), np.float64),
            integers=spaces.Box(0, np.array(most), dtype=np.int64),
        )

    def observe(self):
        floats = np.array([self.np_random.uniform(-1, 1), 1, self.np_random.normal()])
        integers = self.np_random.integers([2, 10])
        self.goal = floats[0] + integers[0] - 0.5
        return {"floats": (floats + self.shifts) * self.scales, "integers": integers}

    def reward(self, action):
        return self.pay * (1 - abs(action[0] - self.goal))


def other_units(seed):
    generator = np.random.default_rng(seed)
    ends = [-6, 6][:: (-1) ** seed]
    return {
        "scales": (10.0 ** np.array([ends[0], generator.uniform(-6, 6), ends[1]])).tolist(),
        "shifts": generator.uniform(-1000, 1000, 3).tolist(),
        "pay": 10.0 ** ends[0],
        "most": (10 ** generator.integers(2, 12, 2)).tolist(),
    }


def score(train, algo, units, **changes):
    run = train(algo, GAUGES, env__kwargs=units, **LEARNS | changes)
    return tfrl.evaluate(run.path, episodes=20).mean_return / units.get("pay", 1)


@pytest.mark.parametrize(
    ("algo", "changes"),
    [
        ("ppo", {}),
        pytest.param(
            "ppo",
            {"network__memory": "gru", "network__previous_reward": True},
            marks=pytest.mark.slow,
        ),
        pytest.param("sac", {"run__steps": 1500}, marks=pytest.mark.slow),
        pytest.param("a2c", {}, marks=pytest.mark.slow),
        pytest.param("reinforce", {}, marks=pytest.mark.slow),
    ],
)
def test_other_units_give_the_same_score(train, algo, changes):
    plain = score(train, algo, {}, **changes)
    assert plain > 3  # the best constant action earns 1.7, and the best policy 5
    for seed in range(2):
        assert score(train, algo, other_units(seed), **changes) == pytest.approx(plain, abs=0.25)


def test_they_do_not_under_the_scaling_of_version_1(train):
    assert score(train, "ppo", other_units(0), network__unit_free=False) < 2.5


def test_without_normalising_each_integer_has_its_own_bounds(train):
    units = {"most": [1, 10_000]}
    assert score(train, "ppo", units, network__normalize_observations=False) > 3


class Dark(Toy):
    observation_space = spaces.Box(0, 255, (9, 9, 3), np.uint8)

    def observe(self):
        return np.full((9, 9, 3), 10, np.uint8)


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (lambda: Gauges(shifts=[1e9, 0, 0]), "in entry 0, which is too little for float32"),
        (lambda: Gauges(scales=[1, 1, 1e-13]), "in entry 2, which is beyond"),
        (lambda: Gauges(scales=[1e20, 1, 1]), "in entry 0, which is beyond"),
        (lambda: Sampled(spaces.Discrete(2), spaces.Box(-1e9, 1e9)), "is stretched"),
        (Dark, "no value above 10"),
        (lambda: Gauges(**other_units(0)), None),
        ("HalfCheetah-v5", None),
    ],
)
def test_what_cannot_be_undone_is_told_before_training(messages, env, words):
    plan_for("ppo", env)
    assert [words in text for text in messages] == [True] * bool(words)
