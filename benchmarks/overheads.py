"""What tfrl costs besides the work itself: using the cores, starting, Dict keys, and GPU copies.

    python -m benchmarks.overheads [--repeats N]

Each row is a ratio, and the median of rounds in which its two sides run one after the other. tfrl
is run as a command, so that it chooses its own backend.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks import markdown
from benchmarks.envs import Busy
from benchmarks.processes import run

_BUSY = "--algo", "ppo", "--env", "benchmarks.envs:Busy"
_STEP_SECONDS = 2e-4


class Row(NamedTuple):
    title: str
    measure: Callable[[], tuple[float, float]]
    unit: str
    floor: str
    aim: float


def seconds_of(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)
    return time.perf_counter() - started


def train(*arguments: object, read: Callable[[Path], float] | None = None) -> float:
    """The command's seconds, or what `read` makes of its run."""
    with tempfile.TemporaryDirectory() as out:
        seconds = seconds_of("-m", "tfrl", "train", *arguments, "--out", out)
        return read(Path(out)) if read else seconds


def env_rate(turns: int, seconds: float) -> float:
    env, steps, started = Busy(turns), 0, time.perf_counter()
    env.reset(seed=0)
    while time.perf_counter() < started + seconds:
        env.step(0)
        steps += 1
    return steps / (time.perf_counter() - started)


def steady_rate(folder: Path) -> float:
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    first, *_, last = events.Scalars("speed/steps_per_second")[1:]
    return (last.step - first.step) / (last.wall_time - first.wall_time)


def on_a_simulator() -> tuple[float, float]:
    turns = round(5000 * _STEP_SECONDS * env_rate(5000, 1))
    settings = {"env.kwargs.turns": turns, "env.count": 32, "algorithm.rollout_steps": 64}
    settings |= {"algorithm.epochs": 4, "algorithm.minibatches": 4, "run.eval_episodes": 0}
    settings |= {"algorithm.recompute_advantages": False, "network.layer_norm": False}
    before = env_rate(turns, 2)
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    ours = train(*_BUSY, "--steps=50000", *flags, read=steady_rate)
    return ours, (before + env_rate(turns, 2)) / 2


def starting() -> tuple[float, float]:
    ours = train("cartpole-ppo", "--steps=256", "--set=run.eval_episodes=1")
    return ours, seconds_of("-c", "import tensorflow")


def many_keys() -> tuple[float, float]:
    flags = *_BUSY, "--steps=200", "--set=env.kwargs.numbers=400"
    return train(*flags, "--set=env.kwargs.keys=50"), train(*flags, "--set=env.kwargs.keys=1")


def copies() -> tuple[float, float]:
    report = run([sys.executable, "-m", "benchmarks.copies"]).report
    return (report["up_bytes"] + report["down_bytes"]) / 1e6, report["rollout_bytes"] / 1e6


ROWS = {
    "cores": Row("PPO on a 0.2 ms env, over that env alone", on_a_simulator, "steps/s", "1.3", 1.7),
    "start": Row("A 256-step run, over importing TensorFlow", starting, "s", "2 at most", 1.5),
    "keys": Row("A 200-step run with 50 keys, over one key", many_keys, "s", "1.5 at most", 1.1),
    "copies": Row("Bytes copied for a Pong rollout, over its size", copies, "MB", "2.5 at most", 2),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overheads", description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--repeats", type=int, default=3, metavar="N")
    options = parser.parse_args()
    lines = []
    for row in map(ROWS.__getitem__, options.rows):
        pairs = [row.measure() for _ in range(options.repeats)]
        sides = " / ".join(f"{statistics.median(side):,.1f}" for side in zip(*pairs, strict=True))
        ratios = [ours / theirs for ours, theirs in pairs]
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
        median = f"{statistics.median(ratios):.2f}"
        lines.append([row.title, f"{sides} {row.unit}", median, each, row.floor, str(row.aim)])
    print(markdown.table(["Work", "Sides", "Ratio", "Each round", "Floor", "Aim"], lines))


if __name__ == "__main__":
    main()
