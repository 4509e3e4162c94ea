"""n-step targets, sequences and stacks of frames, beside a plain list of all that happened."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfrl.data.replay import UniformReplay
from tfrl.data.rollout import Rollout
from tfrl.data.transitions import Window
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED

GAMMA, ENVS = 0.9, 2
histories = st.tuples(st.integers(0, 999), st.integers(1, 6), st.integers(2, 12))


def played(seed, steps):
    """The status `[T, B]` and reward of each step, with episodes that end in both ways."""
    generator, status = np.random.default_rng(seed), np.full((steps, ENVS), RESET)
    for t in range(1, steps):
        drawn = generator.choice([RUNNING, TERMINATED, TRUNCATED], ENVS, p=[0.7, 0.15, 0.15])
        status[t] = np.where(np.isin(status[t - 1], [RUNNING, RESET]), drawn, RESET)
    return status, generator.normal(size=status.shape).astype(np.float32)


def stored(history, window, observe=lambda numbers, status: numbers, stacked=()):
    """A ring that has wrapped around. A row's number is its time, and 1000 more for each env."""
    seed, length, rollouts = history
    status, reward = played(seed, length * rollouts)
    numbers = (np.arange(len(status) + 1)[:, None] + 1000 * np.arange(ENVS)).astype(np.float32)
    observations = observe(numbers, status)
    ring = UniformReplay({"x": observations[0, 0]}, 1, ENVS, 14 * ENVS, window, stacked)
    for start in range(0, len(status), length):
        now, rows = slice(start, start + length), slice(start, start + length + 1)
        steps = numbers[now, :, None], None, reward[now], None
        ring.add(Rollout.of({"x": observations[rows]}, {}, *steps, status=status[now]))
    return ring, status, reward


def sample(ring, size=64):
    return ring.sample((1, size), np.random.default_rng(0))


@given(histories, st.integers(1, 5))
def test_n_steps_stop_at_an_episodes_end_and_at_the_newest_step(history, n):
    ring, status, reward = stored(history, Window(GAMMA, n))
    batch = sample(ring)
    for row, number in enumerate(batch.inputs["x"][0]):
        env, start = divmod(int(number), 1000)
        end, total = start, 0.0
        while end < min(start + n, len(status)) and status[end, env] != RESET:
            total += GAMMA ** (end - start) * reward[end, env]
            end += 1
        assert end > start
        assert batch.action[0, row] == number
        assert batch.next_inputs["x"][0, row] == 1000 * env + end
        assert batch.reward[0, row] @ GAMMA ** np.arange(n) == pytest.approx(total, abs=1e-5)
        assert batch.discount[0, row] == pytest.approx(GAMMA ** (end - start))
        assert batch.terminated[0, row] == (status[end - 1, env] == TERMINATED)


@given(histories, st.integers(1, 3))
def test_a_sequence_holds_what_led_up_to_each_step(history, n):
    ring, status, _ = stored(history, Window(GAMMA, n, sequence_steps=8))
    batch, oldest = sample(ring), max(len(status) - 14, 0)
    numbers, starts = (batch.inputs[name].reshape(16, -1) for name in ("x", "episode_start"))
    for (row, column), time in np.ndenumerate(batch.inputs["picked"][0]):
        env, now = divmod(int(batch.action[0, 4 * row + column, 0]), 1000)
        assert status[now, env] != RESET
        began = 1 + np.flatnonzero(status[:now, env] == RESET)[-1]
        since = max(np.flatnonzero(starts[row, : time + 1]), default=0)
        expected = 1000 * env + np.arange(max(began, oldest, now - time), now + 1)
        np.testing.assert_array_equal(numbers[row, since : time + 1], expected)
        later = batch.next_inputs["picked"][0, row, column]
        assert GAMMA ** (later - time) == pytest.approx(batch.discount[0, 4 * row + column])
        assert not starts[row, time + 1 : later + 1].any()


def last_three(numbers, status):
    """Stacks that start each episode with copies of its first frame."""
    stacks = np.repeat(numbers[..., None], 3, axis=-1)
    for t, env in zip(*np.nonzero(status != RESET), strict=True):
        stacks[t + 1, env, :-1] = stacks[t, env, 1:]
    return stacks


def unrelated(numbers, status):
    return numbers[..., None] * np.float32([1, 2, 3])


@given(histories, st.sampled_from([last_three, unrelated]))
def test_stacks_come_back_as_they_were_stored(history, observe):
    whole, shared = (stored(history, Window(GAMMA, 2), observe, x)[0] for x in ((), ("x",)))
    np.testing.assert_equal(sample(shared)._asdict(), sample(whole)._asdict())
    for saved in (whole, shared):
        restored = UniformReplay(shared.blank, 1, ENVS, 14 * ENVS, shared.window, ("x",))
        restored.restore(saved.state())
        np.testing.assert_equal(sample(restored)._asdict(), sample(whole)._asdict())
