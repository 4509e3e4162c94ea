"""`policy.value`, `policy.log_prob` and `policy.keras_model`."""

import itertools
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import tfrl
from tests import toy_envs
from tests.conftest import QUICK_REPLAY
from tests.inference.test_exports import CASES, random_inputs
from tests.inspecting import ROOT

MOVES = {"optimizer__learning_rate": 0.02}  # so that a short run is far from its first weights


@pytest.mark.parametrize(
    ("algo", "changes"),
    [
        ("ppo", {}),
        ("a2c", {"network__memory": "gru", "network__shared": True, "optimizer__name": "adam"}),
        ("sac", {"algorithm__initial_temperature": 1e-6, "algorithm__tau": 0.5}),
    ],
)
@pytest.mark.quick("ppo", "sac")
def test_a_value_is_in_the_envs_reward_units(train, algo, changes):
    def env():
        return toy_envs.gym.wrappers.TransformReward(toy_envs.LateReward(), lambda r: 300 * r)

    changes = changes | MOVES | {"algorithm__gamma": 0.5, "algorithm__normalize_rewards": True}
    run = train(algo, env, **changes, optimizer__schedule="linear", run__steps=3000)
    policy = tfrl.load(run.path, checkpoint="last")
    values = [policy.value([0]), policy.value([1], policy.act([0])[1])]
    assert type(values[0]) is float
    np.testing.assert_allclose(values, [150, 300], rtol=0.05)


@pytest.mark.parametrize(
    ("algo", "changes", "message"),
    [
        ("reinforce", {"env__max_episode_steps": 5}, "no critic"),
        ("silcr", {}, "no critic of the env's rewards"),
        ("a2c", {"network__memory": "gru"}, "memory of its own.*network.shared"),
    ],
)
def test_a_value_that_cannot_be_known_is_refused(train, algo, changes, message):
    with pytest.raises(tfrl.InputError, match=message):
        tfrl.load(train(algo, toy_envs.Toy, **changes).path).value([0])


def test_an_export_only_acts(cartpole_run):
    policy = tfrl.load(cartpole_run.path / "saved_model")
    for use in (policy.value, lambda x: policy.log_prob(x, 0), lambda x: policy.keras_model):
        with pytest.raises(tfrl.InputError, match="load the run's folder"):
            use([0, 0, 0, 0])


def test_discrete_probabilities_are_those_of_the_samples(train):
    remembers = {"network__memory": "lstm", "network__previous_reward": True}
    policy = tfrl.load(train("ppo", toy_envs.Masked, **remembers, **MOVES).path)
    _, state = policy.act([0], action_mask=[1] * 5)
    mask, rows = [1, 0, 1, 1, 1], 4000
    batch = np.zeros((rows, 1)), np.tile(state, (rows, 1))
    drawn, _ = policy.act_batch(
        *batch, action_mask=[mask] * rows, previous_reward=1, stochastic=True
    )
    chances = {
        action: np.exp(policy.log_prob([0], action, state, action_mask=mask, previous_reward=1))
        for action in itertools.product([1, 2, 3], [0, 1])
    }
    assert sum(chances.values()) == pytest.approx(1, abs=1e-5)
    assert chances[2, 0] == 0
    for action, chance in chances.items():
        assert chance == pytest.approx((drawn == action).all(axis=1).mean(), abs=0.035)
    for wrong in ([0, 0], [1.5, 0], [1]):
        with pytest.raises(tfrl.InputError, match="'action'"):
            policy.log_prob([0], wrong, action_mask=mask)


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_densities_are_in_the_envs_units(train, algo):
    policy = tfrl.load(train(algo, toy_envs.Target, **MOVES).path)
    drawn, _ = policy.act_batch(np.full((20_000, 1), 0.5), stochastic=True)
    edges = np.linspace(2.2, 6.8, 47)
    density = np.exp([policy.log_prob([0.5], [x]) for x in (edges[1:] + edges[:-1]) / 2])
    shares = np.histogram(drawn, edges)[0] / len(drawn)
    np.testing.assert_allclose(np.cumsum(0.1 * density), np.cumsum(shares), atol=0.025)
    assert np.isfinite(policy.log_prob([0.5], [7]))


def images():
    observation = spaces.Dict(
        large=spaces.Box(0, 255, (2, 36, 36, 3), np.uint8),
        small=spaces.Box(0, 255, (8, 8), np.uint8),
        counter=spaces.Box(0, 10**9, (), np.int64),
    )
    return toy_envs.Sampled(observation, spaces.Box(-3, 9, (2,), np.int32))


LOAD_WITHOUT_TFRL = """
import sys, keras, numpy as np
for name in sys.argv[1:]:
    model, inputs = keras.models.load_model(f"{name}.keras"), dict(np.load(f"{name}.npz"))
    outputs = model(inputs if len(inputs) > 1 else inputs.popitem()[1])
    np.savez(f"{name}.out", **(outputs if isinstance(outputs, dict) else {"action": outputs}))
assert "tfrl" not in sys.modules
"""


@pytest.mark.parametrize(
    "names",
    ["ppo sac", pytest.param("reinforce a2c impala images encoder td3", marks=pytest.mark.slow)],
)
def test_the_keras_model_loads_without_tfrl_and_gives_the_policys_actions(train, tmp_path, names):
    cases = {name: (name, *CASES[name]) for name in ("reinforce", "a2c", "ppo", "impala", "sac")}
    cases["images"] = "a2c", images, {"network__memory": "gru", "run__steps": 20}
    cases["encoder"] = "a2c", "Pendulum-v1", {"network__encoder": "tests.toy_networks:stack"}
    cases["td3"] = f"{ROOT}/examples/td3.py:TD3", toy_envs.Target, QUICK_REPLAY
    cases = {name: cases[name] for name in names.split()}
    expected = {}
    for name, (algo, env, changes) in cases.items():
        policy = tfrl.load(train(algo, env, **changes, run__eval_episodes=0).path)
        inputs = random_inputs(policy)
        expected[name] = policy._run(inputs, stochastic=False)
        np.savez(tmp_path / name, **inputs)
        policy.keras_model.save(tmp_path / f"{name}.keras")
    subprocess.run([sys.executable, "-c", LOAD_WITHOUT_TFRL, *cases], cwd=tmp_path, check=True)
    for name, outputs in expected.items():
        found = np.load(tmp_path / f"{name}.out.npz")
        assert {k: x.dtype for k, x in found.items()} == {k: x.dtype for k, x in outputs.items()}
        for key, values in outputs.items():
            np.testing.assert_allclose(found[key], values, 1e-4, 1e-5, err_msg=f"{name} {key}")


def test_the_keras_model_holds_a_users_torso_and_is_a_copy(train, tmp_path):
    changes = {"network__torso": "tests.toy_networks:Joined", "network__critic_only": ["future"]}
    policy = tfrl.load(train("ppo", lambda: toy_envs.Foresight(True), **changes).path)
    action, _ = policy.act({"cue": [1]})
    policy.keras_model.save(tmp_path / "policy.keras")
    loaded = keras.models.load_model(tmp_path / "policy.keras")
    np.testing.assert_allclose(loaded.predict(np.ones((1, 1)), verbose=0)[0], action, rtol=1e-5)
    for weight in policy.keras_model.weights:
        weight.assign(tf.zeros_like(weight))
    assert policy.act({"cue": [1]})[0] == action
