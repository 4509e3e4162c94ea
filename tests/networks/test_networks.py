import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from tests import toy_envs
from tfrl.config.sections import NetworkSettings
from tfrl.networks.actions import ActionCodec
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.heads import StochasticHead
from tfrl.networks.layers import NoisyDense, activate
from tfrl.networks.normalizers import Moments, RunningMoments
from tfrl.networks.recurrence import Memory
from tfrl.spaces import Spaces

SEED = tf.constant([1, 2])


def codec_of(space):
    return ActionCodec(Spaces(toy_envs.UNIT, space))


def mixed_distribution(rows):
    codec = codec_of(spaces.Tuple([spaces.MultiDiscrete([3, 2]), spaces.Box(-1, 1, (1,))]))
    logits = tf.math.log([[0.2, 0.3, 0.5, 0.9, 0.1]] * rows)
    mask = tf.constant([[1, 1, 0, 1, 1]] * rows)
    return codec, ActionDistribution(
        codec, logits, tf.fill([rows, 1], 0.5), tf.math.log([2.0]), mask
    )


def test_log_probability_and_entropy_by_hand():
    _, distribution = mixed_distribution(1)
    gaussian = -0.5 * (1.0 / 2) ** 2 - np.log(2 * np.sqrt(2 * np.pi))
    found = distribution.log_prob(tf.constant([[1, 0, 1.5]]))
    np.testing.assert_allclose(found, [np.log(0.6 * 0.9) + gaussian], rtol=1e-5)
    entropy = -sum(p * np.log(p) for p in (0.4, 0.6, 0.9, 0.1)) + np.log(
        2 * np.sqrt(2 * np.pi * np.e)
    )
    np.testing.assert_allclose(distribution.entropy(), [entropy], rtol=1e-5)
    joint = np.outer([0.4, 0.6, 0], [0.9, 0.1]).ravel()
    np.testing.assert_allclose(np.exp(distribution.joint_log_probs()[0]), joint, rtol=1e-5)


def test_samples_follow_the_distribution():
    codec, _ = mixed_distribution(1)
    head, mask = StochasticHead(), tf.constant([[1, 1, 0, 1, 1]] * 20_000)
    head.codec, head.log_std, head._is_squashed = codec, tf.math.log([2.0]), np.False_
    outputs = tf.constant([[*np.log([0.2, 0.3, 0.5, 0.9, 0.1]), 0.5]] * 20_000, tf.float32)
    noise = codec.draw_noise([20_000], SEED)
    first, second, real = codec.choose(head.explore(outputs, noise, SEED), mask).numpy().T
    assert first.max() == 1
    np.testing.assert_allclose([first.mean(), second.mean()], [0.6, 0.1], atol=0.015)
    np.testing.assert_allclose([real.mean(), real.std()], [0.5, 2], atol=0.05)
    assert abs(np.corrcoef(first, real)[0, 1]) < 0.03
    assert codec.choose(head.act(outputs), mask)[0].numpy().tolist() == [1, 0, 0.5]
    uniform = codec.choose(codec.uniform_outputs(noise), mask).numpy()
    np.testing.assert_allclose(uniform.mean(0), [0.5, 0.5, 0], atol=0.02)
    np.testing.assert_allclose(uniform[:, 2].var(), 1 / 3, atol=0.02)


@pytest.mark.parametrize(("mean", "log_std"), [(0.3, -1.0), (50.0, 2.0), (-1e4, -20.0)])
def test_squashed_log_probabilities_are_right_and_finite(mean, log_std):
    parameters = tf.Variable([[mean], [log_std]])
    with tf.GradientTape() as tape:
        codec = codec_of(spaces.Box(-1, 1, (1,)))
        distribution = ActionDistribution(codec, None, parameters[:1], parameters[1:])
        _, log_prob = distribution.squashed_sample(tf.constant([[0.7]]))
    sample = abs(mean + np.exp(log_std) * 0.7)
    log_cosh = sample + np.log1p(np.exp(-2 * sample)) - np.log(2)
    expected = -0.5 * 0.7**2 - log_std - 0.5 * np.log(2 * np.pi) + 2 * log_cosh
    np.testing.assert_allclose(log_prob, [expected], rtol=1e-5, atol=1e-6)
    assert np.isfinite(tape.gradient(log_prob, parameters)).all()


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_memory_matches_keras_and_forgets_between_episodes(kind):
    features = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
    memory = Memory(kind, 4)
    first = tf.constant([False, False, False, True, False, False])
    outputs, _ = memory(features, tf.zeros([1, 1, memory.state_size]), first, steps=6)

    theirs = (keras.layers.LSTM if kind == "lstm" else keras.layers.GRU)(4, return_sequences=True)
    theirs.build((None, None, 3))
    theirs.cell.kernel.assign(memory.from_input.kernel)
    theirs.cell.recurrent_kernel.assign(memory.from_state)
    expected = theirs(features.reshape(2, 3, 3))  # the two episodes, each from zeros
    np.testing.assert_allclose(outputs, np.reshape(expected, (6, 4)), atol=1e-5)


def test_running_moments_equal_those_of_all_valid_steps():
    generator = np.random.default_rng(0)
    values = generator.normal(100, 3, (5, 7, 4, 2)).astype(np.float32)
    valid = generator.random((5, 7, 4)) < 0.7
    valid[0] = False
    values[~valid] = 1e30
    running = RunningMoments((2,), unit_free=True)
    for batch, counted in zip(values, valid, strict=True):
        running.update(Moments.of(tf.constant(batch), counted))
    np.testing.assert_allclose(running.mean, values[valid].mean(0), rtol=1e-5)
    np.testing.assert_allclose(running.variance, values[valid].var(0), rtol=1e-3)


def test_a_noisy_layer_is_a_dense_layer_with_factorised_noise():
    inputs = np.random.default_rng(0).normal(size=(2, 4)).astype(np.float32)
    layer = NoisyDense(3, sigma_init=0.5)
    quiet = layer(inputs)
    layer.resample(SEED)
    rows, columns = np.split(layer.noise.numpy(), [4])
    kernel = layer.kernel.numpy() + 0.25 * np.outer(rows, columns)
    np.testing.assert_allclose(
        layer(inputs, training=True), inputs @ kernel + 0.25 * columns, atol=1e-6
    )
    np.testing.assert_array_equal(layer(inputs), quiet)


def test_the_pixels_of_an_image_share_one_spread():
    frames = np.full((50, 1, 2, 2), 90, np.float32)
    frames[::2, 0, 0, 0] = 110  # the one pixel that moves, with a variance of 100
    running = RunningMoments((2, 2), unit_free=True, pooled=True)
    running.update(Moments.of(tf.constant(frames), np.ones((50, 1), bool)))
    found = running.standardize(tf.constant([[110.0, 90.0], [95.0, 90.0]]))
    np.testing.assert_allclose(found, [[2, 0], [1, 0]], atol=1e-5)


def test_the_layer_norm_matches_keras():
    features = np.random.default_rng(0).normal(1, 5, (3, 8)).astype(np.float32)
    found = activate(tf.constant(features), NetworkSettings(layer_norm=True, activation="tanh"))
    np.testing.assert_allclose(found, np.tanh(keras.layers.RMSNormalization()(features)), atol=1e-5)
