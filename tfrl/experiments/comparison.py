"""Comparing runs: those that differ only by seed form a group, with an interval over its seeds."""

import dataclasses
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tfrl import imports
from tfrl.config.fields import Mark
from tfrl.config.loading import dotted
from tfrl.config.sections import RunSettings
from tfrl.config.settings import Config
from tfrl.envs.factory import UNNAMED, EnvCallable
from tfrl.errors import InputError
from tfrl.evaluation.scoring import Evaluation
from tfrl.evaluation.standalone import evaluate_on
from tfrl.inference.versions import newest_version
from tfrl.metrics import HostMetrics
from tfrl.runs.folder import RunFolder
from tfrl.runtime import start_tensorflow

log = logging.getLogger("tfrl")

_RESAMPLES = 10_000


@dataclasses.dataclass(frozen=True)
class Group:
    name: str
    runs: list[str]
    seeds: list[int]
    steps: int
    scores: list[float]
    mean: float
    interval: tuple[float, float] | None  # 95%; one seed has none
    info: dict[str, float]  # the means over seeds of the numbers in the episodes' last `info`


def compare(
    given: Sequence[RunFolder],
    episodes: int,
    env: str | EnvCallable | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> list[Group]:
    """Every export plays the same episodes, from seeds past those that any run evaluated on.

    They play on each run's evaluation env, unless `env` or `overrides` say otherwise.
    """
    of_seeds = {str(x.path): {run.path.resolve() for run in x.seed_runs()} for x in given}
    folders = [run for x in given for run in x.seed_runs() or [RunFolder.existing(x.path)]]
    by_path = {folder.path.resolve(): folder for folder in folders}
    groups: dict[str, list[RunFolder]] = {}
    configs = {folder: folder.read_config() for folder in by_path.values()}
    for folder, config in configs.items():
        if newest_version(folder.saved_model) is None:
            raise InputError(f"{folder.path} has no export yet. Finish it with tfrl resume.")
        if not folder.read_summary():
            raise InputError(
                f"The summary.json of {folder.path} is damaged. tfrl resume rebuilds it."
            )
        if config.evaluation_env.id == UNNAMED and not (env or "env.id" in (overrides or {})):
            raise InputError(
                f"The env of {folder.path} was a Python callable, which cannot be stored. "
                "Name it with --env MODULE:CALLABLE."
            )
        groups.setdefault(json.dumps(_what_is_learnt(config)), []).append(folder)
    seed = first_fresh_seed(configs.values())
    settings = [json.loads(key) for key in groups]

    results = []
    for own, members in zip(settings, groups.values(), strict=True):
        members.sort(key=lambda folder: configs[folder].run.seed)
        played = [score_export(folder, env, overrides or {}, episodes, seed) for folder in members]
        scores, infos = [result.mean_return for result in played], HostMetrics()
        for result in played:
            infos.add(result.info)
        paths = {folder.path.resolve() for folder in members}
        name = next((x for x in of_seeds if of_seeds[x] == paths), None) or _name(own, settings)
        seeds = [configs[folder].run.seed for folder in members]
        if len(set(seeds)) < len(seeds):
            log.warning(f"{name} has a seed more than once, so its interval is too narrow.")
        steps = max(folder.read_summary()["steps"] for folder in members)
        results.append(
            Group(
                name=name,
                runs=[str(folder.path) for folder in members],
                seeds=seeds,
                steps=min(steps, own["run.steps"]),
                scores=scores,
                mean=float(np.mean(scores)),
                interval=bootstrap_interval(scores) if len(scores) > 1 else None,
                info=infos.take_means(),
            )
        )
    return results


def first_fresh_seed(configs: Iterable[Config]) -> int:
    return max(10_000, *(config.run.eval_seed + config.run.eval_episodes for config in configs))


def bootstrap_interval(scores: Sequence[float]) -> tuple[float, float]:
    """The 95% percentile interval of the mean."""
    means = np.random.default_rng(0).choice(scores, (_RESAMPLES, len(scores))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def _what_is_learnt(config: Config) -> dict[str, Any]:
    values = dotted(config.model_dump())
    if config.env.backend == "subprocess":  # chosen by timing, and no different from sync
        values["env.backend"] = "sync"
    return {
        k: v
        for k, v in values.items()
        if k not in config.keys_marked(Mark.INCIDENTAL) | {"run.seed"}
    }


def score_export(
    folder: RunFolder,
    env: str | EnvCallable | None,
    overrides: Mapping[str, Any],
    episodes: int,
    seed: int,
) -> Evaluation:
    """Another env than the run's takes none of its arguments, unless it stands in for a lambda."""
    start_tensorflow()
    from tfrl.inference.restoring import from_export

    policy = from_export(newest_version(folder.saved_model) or folder.saved_model)
    # The run's own config names its env, which the export's metadata alone may not import.
    config = folder.read_config()
    own, env = config.evaluation_env, env or overrides.get("env.id")
    is_own = not isinstance(env, str) or own.id in (UNNAMED, imports.absolute(env))
    named = {f"env.{key}": getattr(own, key) for key in ("kwargs", "wrappers", "max_episode_steps")}
    # Other arguments may make longer episodes, so only a limit above the default one stays.
    limit = config.run.eval_max_steps
    is_generous = limit > RunSettings().eval_max_steps and "env.max_episode_steps" not in overrides
    keeps_limit = is_own and (is_generous or not overrides)
    return evaluate_on(
        policy,
        env or own.id,
        (named if is_own else {}) | dict(overrides),
        episodes=episodes,
        seed=seed,
        stochastic=False,
        max_steps=limit if keeps_limit else None,
    )


def _name(own: dict[str, Any], everyone: list[dict[str, Any]]) -> str:
    """The env and the algorithm, and whatever tells this group from others with both the same."""
    identity = ("env.id", "algorithm.name")
    rivals = [other for other in everyone if all(other[key] == own[key] for key in identity)]
    differing = [f"{k}={v}" for k, v in own.items() if any(other[k] != v for other in rivals)]
    return " ".join([own["env.id"], own["algorithm.name"], *differing])
