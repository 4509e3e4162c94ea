"""Train presets over seeds, and score each export with a script that does not import tfrl.

Runs are kept in `--out`, so a second call trains only what is missing. A score is the mean return
of the most likely actions over 100 episodes whose seeds no run evaluated on.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

import tfrl
from benchmarks.markdown import table

_PLAYER = Path(__file__).parent.parent / "examples" / "play_saved_model.py"


def train_seeds(preset: str, seeds: list[int], out: Path) -> list[tfrl.Run]:
    return [tfrl.train(preset, seed=s, out=out / f"{preset}-seed{s}", resume=True) for s in seeds]


def score_exports(runs: list[tfrl.Run]) -> list[float]:
    models = [max((run.path / "saved_model").glob("[0-9]*"), key=_number) for run in runs]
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
        runs = train_seeds(preset, options.seeds, options.out)
        scores = score_exports(runs)
        steps = max(run.summary["steps"] for run in runs)
        each = ", ".join(f"{score:.1f}" for score in scores)
        rows.append([f"`{preset}`", f"{steps:,}", f"{statistics.fmean(scores):.1f}", each])
        print(*rows[-1], file=sys.stderr)
    print(table(["Preset", "Steps", "Mean", f"Seeds {options.seeds}"], rows))


def _number(version: Path) -> int:
    return int(version.name)


if __name__ == "__main__":
    main()
