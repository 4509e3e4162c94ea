"""Each estimator against its definition, written out as a sum."""

import numpy as np
import pytest
import tensorflow as tf

from tfrl.returns import discounted_returns, gae, vtrace

GAMMA, LAM = 0.9, 0.7


@pytest.fixture(params=["eager", "graph", "xla"])
def compiled(request):
    if request.param == "eager":
        return lambda function: function
    return lambda function: tf.function(function, jit_compile=request.param == "xla")


def random_rollouts(steps, batch=24):
    generator = np.random.default_rng(steps)
    rewards, log_ratios = generator.normal(size=(2, steps, batch)).astype(np.float32)
    values = generator.normal(size=(steps + 1, batch)).astype(np.float32)
    terminated, truncated = generator.random((2, steps, batch)) < 0.2
    return log_ratios, (rewards, values, terminated, truncated)


def rest_of_episode(t, b, terminated, truncated):
    last = t
    while last + 1 < len(terminated) and not (terminated[last, b] or truncated[last, b]):
        last += 1
    return range(t, last + 1)


def each_step(function, rewards):
    return np.array([function(t, b) for t, b in np.ndindex(rewards.shape)]).reshape(rewards.shape)


def td_errors(rewards, values, terminated):
    return rewards + GAMMA * np.where(terminated, 0, values[1:]) - values[:-1]


@pytest.mark.parametrize("steps", [1, 5, 20])
def test_discounted_returns(compiled, steps):
    _, (rewards, values, terminated, truncated) = random_rollouts(steps)

    def definition(t, b):
        span = rest_of_episode(t, b, terminated, truncated)
        bootstrap = 0 if terminated[span[-1], b] else values[span[-1] + 1, b]
        return sum(GAMMA ** (k - t) * rewards[k, b] for k in span) + GAMMA ** len(span) * bootstrap

    found = compiled(discounted_returns)(rewards, values, terminated, truncated, GAMMA)
    np.testing.assert_allclose(found, each_step(definition, rewards), atol=1e-5)


@pytest.mark.parametrize("steps", [1, 5, 20])
def test_gae(compiled, steps):
    _, (rewards, values, terminated, truncated) = random_rollouts(steps)
    errors = td_errors(rewards, values, terminated)

    def definition(t, b):
        span = rest_of_episode(t, b, terminated, truncated)
        return sum((GAMMA * LAM) ** (k - t) * errors[k, b] for k in span)

    found = compiled(gae)(rewards, values, terminated, truncated, GAMMA, LAM)
    np.testing.assert_allclose(found, each_step(definition, rewards), atol=1e-5)


@pytest.mark.parametrize("steps", [1, 5, 20])
def test_vtrace(compiled, steps):
    log_ratios, (rewards, values, terminated, truncated) = random_rollouts(steps)
    errors = td_errors(rewards, values, terminated)
    rho, c = np.minimum(np.exp(log_ratios), 1.5), LAM * np.minimum(np.exp(log_ratios), 0.8)

    def target(t, b):
        span = rest_of_episode(t, b, terminated, truncated)
        terms = (GAMMA ** (k - t) * c[t:k, b].prod() * rho[k, b] * errors[k, b] for k in span)
        return values[t, b] + sum(terms)

    def advantage(t, b):
        continues = len(rest_of_episode(t, b, terminated, truncated)) > 1
        following = target(t + 1, b) if continues else values[t + 1, b] * (not terminated[t, b])
        return rho[t, b] * (rewards[t, b] + GAMMA * following - values[t, b])

    targets, advantages = compiled(vtrace)(
        log_ratios, rewards, values, terminated, truncated, GAMMA, LAM, 1.5, 0.8
    )
    np.testing.assert_allclose(targets, each_step(target, rewards), atol=1e-5)
    np.testing.assert_allclose(advantages, each_step(advantage, rewards), atol=1e-5)


def test_results_carry_no_gradient():
    log_ratios, (rewards, values, *flags) = random_rollouts(4)
    sources = [tf.Variable(array) for array in (log_ratios, rewards, values)]
    with tf.GradientTape() as tape:
        results = [
            discounted_returns(*sources[1:], *flags, GAMMA),
            gae(*sources[1:], *flags, GAMMA, LAM),
            *vtrace(*sources, *flags, GAMMA),
        ]
        control = [2 * source for source in sources]
    for gradient in tape.gradient(results + control, sources):
        np.testing.assert_array_equal(gradient, 2)


def test_wrong_inputs_are_named():
    _, (rewards, values, terminated, truncated) = random_rollouts(4)
    with pytest.raises(ValueError, match=r"values has shape \(4, 24\); expected \(5, 24\)"):
        gae(rewards, values[1:], terminated, truncated, GAMMA, LAM)
    with pytest.raises(ValueError, match="truncated has dtype float32"):
        gae(rewards, values, terminated, truncated.astype(np.float32), GAMMA, LAM)
