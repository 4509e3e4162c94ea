"""Whole commands that train until a task is solved: `python -m benchmarks.solvers.NAME TASK SEED`.

Each keeps the same rule. At the first update at or after each multiple of `eval_every` steps, it
plays `eval_episodes` with the most likely actions. It stops once their mean return reaches the
target, or at `most_steps`. It saves its policy, and prints `steps` and `score` as JSON.
"""

from typing import NamedTuple


class Task(NamedTuple):
    env: str
    target: float
    eval_every: int
    most_steps: int
    eval_episodes: int = 20


# The keys are tfrl's presets, and the step budgets are RL Baselines3 Zoo's.
TASKS = {
    "cartpole-ppo": Task("CartPole-v1", target=475, eval_every=4_096, most_steps=100_000),
    "pendulum-sac": Task("Pendulum-v1", target=-200, eval_every=1_024, most_steps=20_000),
}
