"""Steady-state rates on a GPU beside the CPU of the same machine."""

import argparse
import json
import sys
import tempfile

import tfrl
from benchmarks.contenders.tfrl import config
from benchmarks.markdown import table
from benchmarks.processes import run
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import WORKLOADS

_CASES = {
    "fused PPO, 16 envs": ("ppo-graph", {}),
    "fused PPO, 2,048 envs": ("ppo-graph", {"env.count": 2048}),
    "A2C on Pong": ("a2c-pong", {}),
    "SAC": ("sac", {}),
}


def rate(case: str, device: str) -> float:
    name, overrides = _CASES[case]
    stopwatch = Stopwatch(5, WORKLOADS[name].warmup_steps)
    with tempfile.TemporaryDirectory() as out:
        tfrl.train(
            config(WORKLOADS[name]),
            out=out,
            overrides=overrides | {"run.device": device},
            callbacks=[lambda progress: stopwatch.tick(progress.steps)],
        )
    return stopwatch.rate()


def in_own_process(case: str, device: str) -> float:
    command = [sys.executable, "-m", __spec__.name, "--case", case, "--device", device]
    return run(command).report


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--case", choices=_CASES, help="time one case, on the device alone")
    options = parser.parse_args()
    if options.case:
        print(json.dumps(rate(options.case, options.device)))
        return
    rows = []
    for case in _CASES:
        fast, slow = in_own_process(case, options.device), in_own_process(case, "cpu")
        rows.append([case, f"{fast:,.0f}", f"{slow:,.0f}", f"{fast / slow:.1f}"])
    print(table(["Work", f"{options.device}, steps/s", "cpu, steps/s", "Ratio"], rows))


if __name__ == "__main__":
    main()
