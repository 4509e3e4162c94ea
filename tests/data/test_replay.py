import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfrl.algorithms.silcr import SelfImitationReplay
from tfrl.data.expert import ExpertBuffer
from tfrl.data.logged import MixedReplay
from tfrl.data.prioritized import PrioritizedReplay, SumTree
from tfrl.data.replay import UniformReplay
from tfrl.data.rollout import Rollout
from tfrl.data.transitions import Window
from tfrl.envs.steps import RUNNING, TERMINATED

BLANK = {"observation": np.zeros((), np.float32)}
ONE_STEP = Window(gamma=0.5)


def numbered_rollouts(count, steps=4, envs=2):
    """Observations count up, and an action is its observation. Every fifth step is a reset."""
    for index in range(count):
        t = np.arange(index * steps, (index + 1) * steps + 1)[:, None].repeat(envs, axis=1)
        numbers, phase = (t + 1000 * np.arange(envs)).astype(np.float32), t[:-1] % 5
        yield Rollout(
            inputs={"observation": numbers},
            memory={},
            action=numbers[:-1, :, None],
            behaviour_log_prob=None,
            reward=numbers[:-1] * (phase != 0),
            running_return=None,
            terminated=phase == 4,
            truncated=phase < 0,
            valid=phase != 0,
        )


def ring(capacity=24):
    return UniformReplay(BLANK, 1, 2, capacity, ONE_STEP)


BUFFERS = {
    "uniform": ring,
    "prioritized": lambda: PrioritizedReplay(ring(), 1.0, lambda: 1.0),
    "silcr": lambda: SelfImitationReplay(ring(), ExpertBuffer(BLANK, 1, 8)),
}


def filled(kind, rollouts=10):
    replay = BUFFERS[kind]()
    for rollout in numbered_rollouts(rollouts):
        replay.add(rollout)
    return replay


def sample(replay, size=4000):
    return replay.sample((1, size), np.random.default_rng(0))


@pytest.mark.parametrize("kind", ["uniform", "prioritized"])
def test_the_newest_valid_transitions_are_sampled_evenly(kind):
    batch = sample(filled(kind))
    numbers = batch.inputs["observation"]
    found, counts = np.unique(numbers, return_counts=True)
    assert found.tolist() == [t + env for env in (0, 1000) for t in range(28, 40) if t % 5]
    assert counts.min() > 0.7 * counts.mean()
    np.testing.assert_array_equal(batch.next_inputs["observation"], numbers + 1)
    np.testing.assert_array_equal(batch.action[..., 0], numbers)
    np.testing.assert_array_equal(batch.reward[..., 0], numbers)
    np.testing.assert_array_equal(batch.terminated, numbers % 5 == 4)


def test_priorities_set_the_chances_and_the_weights_undo_them():
    replay = filled("prioritized")
    replay.report(np.where(sample(replay).inputs["observation"] < 1000, 3.0, 1.0))
    batch = sample(replay)
    is_first_env = batch.inputs["observation"] < 1000
    assert is_first_env.mean() == pytest.approx(0.75, abs=0.01)
    np.testing.assert_allclose(batch.weight, np.where(is_first_env, 1 / 3, 1), rtol=1e-4)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=600).filter(any))
def test_the_sum_tree_matches_a_running_sum(values):
    tree = SumTree(len(values))
    tree.set(np.arange(len(values)), np.array(values))
    points = np.arange(sum(values)) + 0.5
    expected = np.searchsorted(np.cumsum(values), points)
    np.testing.assert_array_equal(tree.find(points / sum(values)), expected)
    assert all(values[index] for index in tree.find(np.array([0.0, 1.0])))


def test_silcr_replays_half_zeros_and_half_ones_from_the_best_episodes():
    assert not filled("silcr", rollouts=1).ready
    batch = sample(filled("silcr"))
    assert batch.reward.ravel().tolist() == [0] * 2000 + [1] * 2000
    best = {1000 + t for t in range(30, 40) if t % 5}
    assert set(batch.inputs["observation"][0, 2000:]) == best
    np.testing.assert_array_equal(batch.next_inputs["observation"], batch.inputs["observation"] + 1)


def test_sequences_cover_the_best_episodes_evenly():
    online = UniformReplay(BLANK, 1, 2, 24, Window(gamma=0.5, sequence_steps=8))
    replay = SelfImitationReplay(online, ExpertBuffer(BLANK, 1, 8))
    for rollout in numbered_rollouts(10):
        replay.add(rollout)
    _, counts = np.unique(sample(replay, 16_000).action[0, 8000:], return_counts=True)
    np.testing.assert_allclose(counts, [1000] * 8, rtol=0.4)


def test_logs_weigh_as_much_as_prioritised_steps():
    played = filled("prioritized")
    played.report(sample(played).action[..., 0])
    weights = sample(MixedReplay(played, filled("uniform"))).weight.reshape(2, -1).mean(axis=1)
    assert weights[0] == pytest.approx(weights[1], rel=1e-4)
    assert weights[0] < 0.9


@pytest.mark.parametrize("kind", BUFFERS)
def test_a_restored_buffer_goes_on_as_the_original(kind):
    original, restored = filled(kind, rollouts=7), BUFFERS[kind]()
    restored.restore(original.state())
    for rollout in list(numbered_rollouts(9))[7:]:
        original.add(rollout)
        restored.add(rollout)
    np.testing.assert_equal(sample(restored)._asdict(), sample(original)._asdict())


@given(st.integers(1, 12), st.lists(st.tuples(st.integers(1, 15), st.integers(-3, 3)), max_size=25))
def test_the_expert_buffer_matches_a_sorted_list(capacity, episodes):
    buffer, naive, start = ExpertBuffer(BLANK, 1, capacity), [], 0
    for length, score in episodes:
        numbers = np.arange(start, start + length, dtype=np.float32)
        start += length + 1
        ends = numbers == numbers[-1]
        source = UniformReplay(BLANK, 1, 1, length, ONE_STEP)
        source.inputs["observation"][:] = *numbers, numbers[-1] + 1
        source.action[:-1, 0], source.status[:-1] = numbers, np.where(ends, TERMINATED, RUNNING)
        buffer.add(source, np.arange(length + 1), score)
        for entry in zip([score] * length, numbers, ends, strict=True):
            if len(naive) < capacity:
                naive.append(entry)
            elif score > naive[0][0]:
                naive[0] = entry
            naive.sort()

        slots = np.arange(buffer.count)
        held = ONE_STEP.cut(buffer, slots[None])
        observations = held.inputs["observation"][0]
        found = sorted(zip(observations, held.terminated[0], strict=True))
        assert found == sorted(entry[1:] for entry in naive)
        np.testing.assert_array_equal(held.next_inputs["observation"][0], observations + 1)
        np.testing.assert_array_equal(held.action.ravel(), observations)

        restored = ExpertBuffer(BLANK, 1, capacity)
        restored.restore(buffer.state())
        for own in (buffer, restored):
            before = own.around(slots, 1, 0)[:, 0]
            is_first = ~np.isin(observations - 1, observations)
            np.testing.assert_array_equal(own.is_step(before), ~is_first)
            np.testing.assert_array_equal(
                observations[before[~is_first]], observations[~is_first] - 1
            )
