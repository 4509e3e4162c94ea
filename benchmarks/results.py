"""Train presets over seeds, and score each export with a script that does not import tfrl.

Runs are kept in `--out`, so a second call trains only what is missing. A score is the mean return
of the most likely actions over 100 episodes whose seeds no run evaluated on.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tfrl
from benchmarks.markdown import table

_PLAYER = Path(__file__).parent.parent / "examples" / "play_saved_model.py"
_HEADER = ["Preset", "Steps", "Seconds", "Score", "Each seed", "Last policy", "Published"]

# RL Baselines3 Zoo's score and steps for the same env and algorithm.
PUBLISHED = {
    "cartpole-a2c": (500, 500_000),
    "cartpole-ppo": (500, 100_000),
    "cartpole-dqn": (500, 50_000),
    "cartpolehidden-ppo": (500, 100_000),
    "acrobot-a2c": (-83, 500_000),
    "acrobot-ppo": (-74, 1_000_000),
    "acrobot-dqn": (-77, 100_000),
    "mountaincar-a2c": (-111, 1_000_000),
    "mountaincar-ppo": (-110, 1_000_000),
    "mountaincar-dqn": (-101, 120_000),
    "mountaincarcontinuous-a2c": (91, 100_000),
    "mountaincarcontinuous-ppo": (88, 20_000),
    "mountaincarcontinuous-sac": (95, 50_000),
    "pendulum-a2c": (-163, 1_000_000),
    "pendulum-ppo": (-172, 100_000),
    "pendulum-sac": (-157, 20_000),
    "lunarlander-a2c": (156, 200_000),
    "lunarlander-ppo": (242, 1_000_000),
    "lunarlander-dqn": (154, 100_000),
    "lunarlandercontinuous-sac": (260, 500_000),
}


def train_seeds(preset: str, seeds: Sequence[int], out: Path) -> list[tfrl.Run]:
    return [tfrl.train(preset, seed=s, out=out / f"{preset}-seed{s}", resume=True) for s in seeds]


def score_exports(runs: Sequence[tfrl.Run], checkpoint: str = "best") -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        models = [tfrl.export(run.path, folder, checkpoint=checkpoint) for run in runs]
        played = subprocess.run([sys.executable, _PLAYER, *models], capture_output=True, text=True)
    if played.returncode:
        raise RuntimeError(played.stderr)
    return [json.loads(line)["mean_return"] for line in played.stdout.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.results", description=__doc__)
    parser.add_argument("presets", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/results"))
    options = parser.parse_args()

    rows = []
    for preset in options.presets:
        rows.append(_row(preset, train_seeds(preset, options.seeds, options.out)))
        print(*rows[-1], sep=" | ", file=sys.stderr)
    print(table(_HEADER, rows))


def _row(preset: str, runs: Sequence[tfrl.Run]) -> list[str]:
    scores = score_exports(runs)
    return [
        f"`{preset}`",
        f"{max(run.summary['steps'] for run in runs):,}",
        f"{statistics.median(run.summary['seconds'] for run in runs):,.0f}",
        f"{statistics.fmean(scores):.1f}",
        ", ".join(f"{score:.1f}" for score in scores),
        f"{statistics.fmean(score_exports(runs, 'last')):.1f}",
        "{} at {:,}".format(*PUBLISHED[preset]) if preset in PUBLISHED else "",
    ]


if __name__ == "__main__":
    main()
