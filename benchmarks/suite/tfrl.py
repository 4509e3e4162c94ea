"""Train tfrl on a task, and score its last policy."""

import json
import sys
import tempfile
from typing import Any

import tfrl
from benchmarks.suite import EPISODES, FIRST_SEED


def score(task: str, seed: int, steps: int, settings: dict[str, Any]) -> float:
    own = {"env.kwargs.task": task, "run.eval_episodes": 0}
    with tempfile.TemporaryDirectory() as out:
        config = {"env": {"id": "benchmarks.suite:make"}, "algorithm": {"name": "ppo"}}
        tfrl.train(config, steps=steps, seed=seed, out=out, overrides=own | settings)
        policy = tfrl.load(out, checkpoint="last")
        return tfrl.evaluate(policy, episodes=EPISODES, seed=FIRST_SEED).mean_return


if __name__ == "__main__":
    print(score(**json.loads(sys.argv[1])))
