"""Comparing runs: those that differ only by seed form a group, with an interval over its seeds."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.config.loading import dotted
from tfrl.errors import InputError
from tfrl.evaluation.standalone import evaluate_on
from tfrl.exporting.versions import newest_version
from tfrl.runs.folder import RunFolder
from tfrl.runtime import start_tensorflow

_RESAMPLES = 10_000
# These change what is recorded or where it runs, and not what is learnt.
_INCIDENTAL = (
    "run.seed",
    "run.log_every",
    "run.checkpoint_seconds",
    "run.histograms",
    "run.video",
    "run.profile",
    "run.device",
    "env.workers",
)


@dataclasses.dataclass(frozen=True)
class Group:
    name: str
    runs: list[str]
    seeds: list[int]
    steps: int
    scores: list[float]
    mean: float
    interval: tuple[float, float] | None  # 95%; one seed has none


def compare(folders: Sequence[RunFolder], episodes: int) -> list[Group]:
    """Every export plays the same episodes, from seeds past those that any run evaluated on."""
    by_path = {folder.path.resolve(): folder for folder in folders}
    groups: dict[str, list[RunFolder]] = {}
    configs = {folder: folder.read_config() for folder in by_path.values()}
    for folder, config in configs.items():
        if newest_version(folder.saved_model) is None:
            raise InputError(f"{folder.path} has no export yet. Finish it with tfrl resume.")
        values = {k: v for k, v in dotted(config.model_dump()).items() if k not in _INCIDENTAL}
        groups.setdefault(json.dumps(values), []).append(folder)
    fresh = max(config.run.eval_seed + config.run.eval_episodes for config in configs.values())
    settings = [json.loads(key) for key in groups]

    results = []
    for own, members in zip(settings, groups.values(), strict=True):
        members.sort(key=lambda folder: configs[folder].run.seed)
        scores = [_score(folder, episodes, max(fresh, 10_000)) for folder in members]
        results.append(
            Group(
                name=_name(own, settings),
                runs=[str(folder.path) for folder in members],
                seeds=[configs[folder].run.seed for folder in members],
                steps=own["run.steps"],
                scores=scores,
                mean=float(np.mean(scores)),
                interval=bootstrap_interval(scores) if len(scores) > 1 else None,
            )
        )
    return results


def bootstrap_interval(scores: Sequence[float]) -> tuple[float, float]:
    """The 95% percentile interval of the mean."""
    means = np.random.default_rng(0).choice(scores, (_RESAMPLES, len(scores))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def _score(folder: RunFolder, episodes: int, seed: int) -> float:
    start_tensorflow()
    from tfrl.exporting.loading import from_export

    policy = from_export(newest_version(folder.saved_model) or folder.saved_model)
    # The run's own config names its env, which the export's metadata alone may not import.
    env = folder.read_config().env
    named = {"env.wrappers": env.wrappers}
    return evaluate_on(
        policy, env.id, named, episodes=episodes, seed=seed, stochastic=False
    ).mean_return


def _name(own: dict[str, Any], everyone: list[dict[str, Any]]) -> str:
    """The env and the algorithm, and whatever tells this group from others with both the same."""
    identity = ("env.id", "algorithm.name")
    rivals = [other for other in everyone if all(other[key] == own[key] for key in identity)]
    differing = [f"{k}={v}" for k, v in own.items() if any(other[k] != v for other in rivals)]
    return " ".join([own["env.id"], own["algorithm.name"], *differing])
