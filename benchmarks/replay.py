"""What a step costs each replay buffer at two sizes, and its memory beside the raw data.

A step is storing one transition and sampling one batch of 256, in blocks of 32 as training does,
with Hopper's shapes. The sizes are timed in turn, so that drift hits both. Raw data is one
observation, action, reward and flag for each transition; memory is the growth of the resident set.
"""

import statistics
import time

import numpy as np
import psutil
from gymnasium import spaces

from benchmarks.markdown import table
from tfrl.algorithms.silcr import SelfImitationReplay
from tfrl.data.expert import ExpertBuffer
from tfrl.data.prioritized import PrioritizedReplay
from tfrl.data.replay import Replay, UniformReplay
from tfrl.data.rollout import Rollout
from tfrl.data.transitions import Window
from tfrl.spaces import Spaces

_SPACES = Spaces(spaces.Box(-np.inf, np.inf, (11,)), spaces.Box(-1, 1, (3,)))
_BLANK, _WINDOW = _SPACES.blank_inputs(), Window(gamma=0.99)
_SIZES = (100_000, 1_000_000)
_BLOCK, _EPISODE = 32, 256
_GENERATOR = np.random.default_rng(0)


def make(kind: str, size: int) -> tuple[Replay, int]:
    """A buffer, and how many transitions it holds when it is full."""
    if kind == "expert":  # beside a small online buffer, so that the size is the expert buffer's
        online = UniformReplay(_BLANK, 3, 1, 1_000, _WINDOW)
        return SelfImitationReplay(online, ExpertBuffer(_BLANK, 3, size)), size + 1_000
    ring = UniformReplay(_BLANK, 3, 1, size, _WINDOW)
    return ring if kind == "uniform" else PrioritizedReplay(ring, 0.6, lambda: 0.4), size


def rollout(start: int, steps: int) -> Rollout:
    phase = np.arange(start, start + steps)[:, None] % _EPISODE
    return Rollout(
        inputs={"observation": _GENERATOR.random((steps + 1, 1, 11), np.float32)},
        memory={},
        action=_GENERATOR.random((steps, 1, 3), np.float32),
        behaviour_log_prob=None,
        reward=np.full((steps, 1), start, np.float32),  # each episode is the best so far
        running_return=None,
        terminated=phase == _EPISODE - 1,
        truncated=phase < 0,
        valid=phase > 0,
    )


def filled(kind: str, size: int) -> tuple[Replay, int, float]:
    before = psutil.Process().memory_info().rss
    replay, held = make(kind, size)
    for start in range(0, int(1.01 * size), _EPISODE):
        replay.add(rollout(start, _EPISODE))
    grown = psutil.Process().memory_info().rss - before
    return replay, start + _EPISODE, grown / (held * _SPACES.step_bytes)


def microseconds_a_step(replay: Replay, start: int) -> float:
    rollouts = [rollout(start + offset, _BLOCK) for offset in range(0, _EPISODE, _BLOCK)]
    errors = _GENERATOR.random((_BLOCK, 256), np.float32)
    began = time.perf_counter()
    for one in rollouts:
        replay.add(one)
        replay.sample((_BLOCK, 256), _GENERATOR)
        replay.report(errors)
    return (time.perf_counter() - began) / _EPISODE * 1e6


def main() -> None:
    rows, kept = [], []  # freed buffers would lend their pages to the next
    for kind in ("uniform", "prioritized", "expert"):
        kept += [filled(kind, size) for size in _SIZES]
        laps = [
            [microseconds_a_step(replay, start + lap * _EPISODE) for replay, start, _ in kept[-2:]]
            for lap in range(20)
        ]
        costs = [f"{statistics.median(times):.0f}" for times in zip(*laps, strict=True)]
        rows.append([kind, *costs, f"{kept[-1][2]:.2f}"])
    print(table(["Buffer", *(f"us a step at {n:,}" for n in _SIZES), "Memory / raw data"], rows))


if __name__ == "__main__":
    main()
