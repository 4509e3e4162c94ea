"""SBX's SAC on HalfCheetah, for a score to set beside tfrl's. Run it in the peers' virtualenv.

    python -m benchmarks.halfcheetah_sbx [--steps N] [--seed N]

It prints JSON: the deterministic policy's score, and the wall time of training, with compiling
but without imports or evaluation.
"""

import argparse
import json
import time

from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from benchmarks.contenders.sbx import build
from benchmarks.workloads import SAC

WORKLOAD = SAC(env="HalfCheetah-v5", warmup_steps=10_000)
EPISODES = 10


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.halfcheetah_sbx", description=__doc__.splitlines()[0]
    )
    parser.add_argument("--steps", type=int, default=100_000, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    options = parser.parse_args()

    start = time.perf_counter()
    model = build(WORKLOAD, options.seed).learn(options.steps)
    seconds = time.perf_counter() - start

    envs = make_vec_env(WORKLOAD.env, EPISODES, seed=options.seed + 1)
    mean, deviation = evaluate_policy(model, envs, EPISODES, deterministic=True)
    report = {
        "env": WORKLOAD.env,
        "seed": options.seed,
        "steps": model.num_timesteps,
        "seconds": seconds,
        "mean_return": float(mean),
        "std_return": float(deviation),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
