"""Defaults that follow from the spaces, the time limit and the budget.

They were found on tasks with no preset; `docs/results.md` has the method.
"""

import math
from typing import Any

from tfrl.config.inputs import is_encoded_image
from tfrl.config.rules import Task

_FINE_TUNING_RATE = 3e-4


def has_images(task: Task) -> bool:
    return any(is_encoded_image(leaf, task.network) for leaf in task.spaces.observations)


def is_finite(task: Task) -> bool:
    """Whether observations and actions are all integers, as in a grid world."""
    return not any(leaf.is_float for leaf in (*task.spaces.observations, *task.spaces.actions))


def dense_network(task: Task) -> dict[str, Any]:
    if task.spaces.continuous_size:
        own = {"network.activation": "tanh", "network.log_std_init": -0.7}
    else:
        own = {"network.activation": "relu"}
    return own | {"network.layer_norm": bool(task.network.hidden)}


def learning_rate(task: Task, usual: float) -> float:
    """`usual` suits 64 units and 100,000 steps. Wider layers and longer runs take less."""
    width, length = max([64, *task.network.hidden]) / 64, max(task.run.steps / 100_000, 1)
    return float(f"{usual / width**0.5 / min(length, 100) ** 0.25:.2g}")


def policy_rate(task: Task, usual: float) -> float:
    rate = learning_rate(task, usual)
    return min(rate, _FINE_TUNING_RATE) if task.run.init_from else rate


def replay_rate(task: Task) -> float:
    """The one that is given, or a lower one where a convolution or a trained policy is at stake."""
    if "learning_rate" in task.optimizer.model_fields_set:
        return task.optimizer.learning_rate
    return _FINE_TUNING_RATE if has_images(task) or task.run.init_from else 1e-3


def updates_per_step(task: Task) -> float:
    """Enough for 25,000 updates in a run, within a quarter and one."""
    return round(min(max(25_000 / task.run.steps, 0.25), 1.0), 2)


def gamma(task: Task) -> float:
    return 0.995 if (task.time_limit or 0) >= 1_000 else 0.99


def gae_lambda(task: Task) -> float:
    """Sampled rewards cover a fortieth of an episode, and the critic stands in for the rest."""
    reach = min(max((task.time_limit or 250) / 40, 5), 20)
    return round(1 - 1 / reach, 2)


def batch_steps(task: Task) -> int:
    """Steps of all envs between PPO's updates: 1,024, and double for four times the budget."""
    doublings = math.floor(math.log(task.run.steps / 50_000, 4))
    return 2 ** min(max(10 + doublings, 8), 14)
