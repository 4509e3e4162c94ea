"""ONNX Runtime gives the SavedModel's actions."""

import gymnasium as gym
import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import tfrl
from tests import toy_envs
from tests.inference.test_exports import CASES, random_inputs


def pictures():
    return toy_envs.Sampled(gym.spaces.Box(0, 255, (40, 40, 3), np.uint8), toy_envs.UNIT)


MORE_CASES = {
    "dqn": (toy_envs.Masked, {"network__memory": "gru", "algorithm__sequence_steps": 4}),
    "bc": (toy_envs.nested, {"run__steps": 20}),
    "iql": (toy_envs.many_keys, {"run__steps": 20}),
    "ppo nature_cnn": (pictures, {"run__steps": 60}),
    "a2c impala_cnn": (pictures, {"run__steps": 20, "network__encoder": "impala_cnn"}),
}


@pytest.mark.parametrize("case", CASES | MORE_CASES)
@pytest.mark.quick("impala")
def test_onnx_runtime_gives_the_saved_models_actions(train, tmp_path, case):
    (env, changes), algo = (CASES | MORE_CASES)[case], case.split()[0]
    if algo in ("bc", "iql"):
        tfrl.record(lambda _: env().action_space.sample(), tmp_path / "a.csv", env=env, episodes=5)
        changes = changes | {"data__path": tmp_path / "a.csv"}
    model = tfrl.export(train(algo, env, **changes).path, tmp_path / "model", format="onnx")
    policy, session = tfrl.load(model), onnxruntime.InferenceSession(model / "model.onnx")
    inputs = random_inputs(policy)
    expected = policy._run(inputs, stochastic=False)
    for found, values in zip(session.run(list(expected), inputs), expected.values(), strict=True):
        np.testing.assert_allclose(found, values, 1e-4, 1e-5)


class Exotic(keras.Layer):
    def call(self, values):
        return tf.math.digamma(2 + tf.square(values))


def exotic():
    return Exotic()


def test_what_cannot_be_converted_is_named_and_leaves_no_version(train, tmp_path):
    run = train("a2c", "CartPole-v1", network__encoder=f"{__file__}:exotic", run__steps=20)
    with pytest.raises(tfrl.InputError, match="no op for Digamma"):
        tfrl.export(run.path, tmp_path / "model", format="onnx")
    assert not list((tmp_path / "model").iterdir())


def test_a_conversion_that_acts_differently_is_not_published(cartpole_run, tmp_path, monkeypatch):
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *x: [1 - run(*x)[0]])
    with pytest.raises(tfrl.InputError, match="there, 'action' differs"):
        tfrl.export(cartpole_run.path, tmp_path, format="onnx")
    assert not list(tmp_path.iterdir())
