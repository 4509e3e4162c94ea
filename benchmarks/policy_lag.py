"""What V-trace gains over no correction when actors keep their weights for a long time.

The figure is the mean return of the training episodes over the last third of a run.
"""

import argparse
import logging
import statistics
import tempfile

import tfrl
from benchmarks.markdown import table


def train(seed: int, vtrace: bool, pull_every: int) -> tuple[float, float]:
    """The late return, and the mean policy lag in updates."""
    logs: list[tfrl.Progress] = []
    overrides = {
        "env.backend": "graph",
        "algorithm.vtrace": vtrace,
        "algorithm.pull_every": pull_every,
        "run.eval_episodes": 0,
    }
    with tempfile.TemporaryDirectory() as out:
        tfrl.train(
            "cartpole-impala", seed=seed, out=out, overrides=overrides, callbacks=[logs.append]
        )
    late = [log.episode_return for log in logs[2 * len(logs) // 3 :]]
    lags = [log.metrics["actors/policy_lag"] for log in logs]
    return statistics.fmean(late), statistics.fmean(lags)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policy_lag", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--pull-every", type=int, default=40)
    options = parser.parse_args()
    logging.getLogger("tfrl").setLevel(logging.WARNING)
    rows = []
    for name, vtrace in (("V-trace", True), ("none", False)):
        returns, lags = zip(
            *(train(s, vtrace, options.pull_every) for s in options.seeds), strict=True
        )
        each = ", ".join(f"{value:.0f}" for value in returns)
        rows.append(
            [name, f"{statistics.fmean(lags):.0f}", f"{statistics.fmean(returns):.0f}", each]
        )
    print(table(["Correction", "Lag, updates", "Mean return", f"Seeds {options.seeds}"], rows))


if __name__ == "__main__":
    main()
