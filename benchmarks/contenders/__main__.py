"""Time one contender on one workload in this process, and print its rate as JSON.

This is also the command to put under a profiler.
"""

import argparse
import importlib
import json

from benchmarks.contenders import CONTENDERS
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.contenders", description=__doc__)
    parser.add_argument("contender", choices=CONTENDERS)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()

    module = importlib.import_module(f".{CONTENDERS[options.contender].module}", __package__)
    workload = WORKLOADS[options.workload]
    stopwatch = Stopwatch(options.seconds, workload.warmup_steps)
    module.train(workload, stopwatch)
    print(json.dumps({"steps_per_second": stopwatch.rate()}))


if __name__ == "__main__":
    main()
