"""Reinforcement learning for TensorFlow 2 and Keras 3.

The names in `__all__` are the whole public API. They load on first use, so that importing tfrl
costs nothing and env workers stay free of TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfrl import extend, losses, returns
    from tfrl.api import compare, evaluate, export, load, record, resume, train, tune
    from tfrl.config.settings import Config
    from tfrl.envs.graph.interface import GraphEnv
    from tfrl.errors import InputError, RunError
    from tfrl.evaluation.scoring import Evaluation
    from tfrl.inference.policy import Policy
    from tfrl.runs.folder import Run
    from tfrl.training.progress import Progress

__all__ = [
    "Config",
    "Evaluation",
    "GraphEnv",
    "InputError",
    "Policy",
    "Progress",
    "Run",
    "RunError",
    "compare",
    "evaluate",
    "export",
    "extend",
    "load",
    "losses",
    "record",
    "resume",
    "returns",
    "train",
    "tune",
]

_HOMES = {
    "Config": "config.settings",
    "Evaluation": "evaluation.scoring",
    "GraphEnv": "envs.graph.interface",
    "InputError": "errors",
    "Policy": "inference.policy",
    "Progress": "training.progress",
    "Run": "runs.folder",
    "RunError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'tfrl' has no attribute '{name}'")
    if name in ("extend", "losses", "returns"):
        return importlib.import_module(f"tfrl.{name}")
    return getattr(importlib.import_module(f"tfrl.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
