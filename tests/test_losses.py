import numpy as np
import pytest
import tensorflow as tf

from tfrl import losses

# The last step is not valid, and holds values that would wreck any mean that counted it.
WEIGHTS = losses.step_weights(tf.constant([True, True, False]))


def row(first, second):
    return tf.constant([first, second, 1e6], tf.float32)


def test_losses_are_means_over_valid_steps():
    assert losses.policy_gradient_loss(row(-1, -2), row(3, -1), WEIGHTS) == (3 - 2) / 2
    assert losses.value_loss(row(1, 2), -row(1, 1), WEIGHTS) == (4 + 9) / 2


def test_no_valid_step_gives_zero():
    assert losses.mean(row(1, 2), losses.step_weights(tf.zeros([3], tf.bool))) == 0


@pytest.mark.parametrize(
    ("ratio", "advantage", "objective", "moves"),
    [(1.5, 2, 2.4, False), (1.5, -2, -3, True), (0.5, 2, 1, True), (0.5, -2, -1.6, False)],
)
def test_the_surrogate_is_clipped_only_where_that_is_pessimistic(
    ratio, advantage, objective, moves
):
    log_ratio = tf.Variable(np.log(ratio), dtype=tf.float32)
    with tf.GradientTape() as tape:
        loss = losses.clipped_surrogate_loss(log_ratio, float(advantage), 1.0, 0.2)
    assert float(loss) == pytest.approx(-objective)
    assert bool(tape.gradient(loss, log_ratio) != 0) == moves


def test_standardize():
    np.testing.assert_allclose(losses.standardize(row(1, 5), WEIGHTS)[:2], [-1, 1])


@pytest.mark.parametrize("constant", [0.0, 0.1, 1234.567])
def test_a_constant_batch_standardizes_to_zeros(constant):
    weights = losses.step_weights(tf.ones([77], tf.bool))
    assert not losses.standardize(tf.fill([77], constant), weights).numpy().any()


def test_explained_variance():
    assert losses.explained_variance(row(1, 5), row(1, 5), WEIGHTS) == 1
    assert losses.explained_variance(row(2, 2), row(1, 5), WEIGHTS) == 0


def test_approximate_kl_matches_the_exact_one():
    old, new = np.array([0.3, 0.7], np.float32), np.array([0.6, 0.4], np.float32)
    found = losses.approximate_kl(tf.math.log(new / old), old)
    assert float(found) == pytest.approx((old * np.log(old / new)).sum(), rel=1e-5)


def test_the_expectile_loss_is_least_at_the_expectile():
    # For targets of 0 and 1, e (1 - v) = (1 - e) v.
    values = np.linspace(0, 1, 11)
    found = [losses.expectile_loss(row(v, v), row(0, 1), WEIGHTS, 0.7) for v in values]
    assert values[np.argmin(found)] == pytest.approx(0.7)
