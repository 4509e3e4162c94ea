"""Telling from a run's logs and evaluations that it is going nowhere.

A task that has been solved also has steady returns, a sure policy and nothing left for a critic to
explain. So those signs count only while the policy is not far ahead of random actions.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, pstdev, stdev
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.evaluation.scoring import Evaluation, metric_of
from tfrl.learning.agent import Agent
from tfrl.planning.plan import Plan
from tfrl.training.loop_state import LoopState
from tfrl.training.notices import NOTICES

log = logging.getLogger("tfrl")

Signs = dict[str, dict[str, Any]]  # the numbers in each notice, by its name

_FEWEST_UPDATES = 4
_FEWEST_EPISODES = 5  # that can show a lead to be luck
_RECENT_LOGS = 5
_COLLAPSED_ENTROPY = -1.5  # of a Gaussian whose spread is a twentieth of the way to a bound


class Diagnosis:
    """What it has seen is in the loop's state, so that a resumed run repeats no notice."""

    def __init__(self, plan: Plan, agent: Agent, state: LoopState) -> None:
        self._rows = plan.rows
        self._config, self._facts, self._agent, self._state = plan.config, plan.facts, agent, state
        self._seen = state.seen

    def after_log(self, metrics: Mapping[str, float]) -> None:
        self._remember(metrics)
        self._give(self._no_episode() | self._divergence(metrics))
        if not self._config.run.eval_episodes and not _has_risen(self._seen):
            self._give(self._stalling())

    def after_evaluation(
        self, result: Evaluation, at_bounds: np.ndarray, play_randomly: Callable[[], list[float]]
    ) -> None:
        seen, key = self._seen, self._config.run.metric.key
        if result.mean_return >= fmean(seen.get("best", [-math.inf])):
            seen["best"] = result.returns
        if metric_of(result, key) is None:
            self._give({"no metric": {"key": key}})
        if self._agent.counters.updates < _FEWEST_UPDATES:
            return
        signs, is_late = self._stalling(), self._progress >= 0.5
        if self._progress >= 0.25:
            signs |= _saturation(at_bounds.sum(axis=0), 0.9)
        if signs or is_late:
            seen["random"] = seen.get("random") or play_randomly()
            if not _is_far_ahead(seen["best"], seen["random"]):
                self._give(signs)
        if is_late:
            stuck = _saturation(at_bounds.max(axis=0), 0.98)
            self._give(stuck | self._no_better_than_random(result) | self._gap_to_training())

    def after_run(self, stopped_by: str) -> None:
        share = self._state.steps / self._config.run.steps
        if stopped_by == "max_seconds" and self._state.steps < self._config.run.eval_every:
            self._give({"cut short": {"share": share}})

    @property
    def _progress(self) -> float:
        """The share that is done of the steps with updates, or of the time if that is more."""
        run, start = self._config.run, self._seen.get("warmup_steps", 0)
        of_steps = (self._state.steps - start) / max(run.steps - start, 1)
        return max(of_steps, self._state.seconds / (run.max_seconds or math.inf))

    def _give(self, signs: Signs) -> None:
        for name in sorted(signs.keys() - self._state.notices.keys()):
            text = f"Step {self._state.steps:,}: {NOTICES[name].format(**signs[name])}"
            self._state.notices[name] = text
            log.warning(text)

    def _remember(self, metrics: Mapping[str, float]) -> None:
        seen, spaces = self._seen, self._facts.spaces

        def keep_largest(name: str, value: float) -> None:
            seen[name] = max(value, seen.get(name, value))

        if not self._agent.counters.updates:
            seen["warmup_steps"] = self._state.steps
        keep_largest("reward", float(self._agent.largest_reward))
        if (mean := metrics.get("episode/return")) is not None:
            is_new = not math.isclose(mean, seen.setdefault("first_return", mean), rel_tol=1e-6)
            keep_largest("has_varied", is_new)
            seen["returns"] = [*seen.get("returns", ()), mean][-_RECENT_LOGS:]
        if (explained := metrics.get("train/explained_variance")) is not None:
            keep_largest("explained", max(explained, 0.0))
        if (entropy := metrics.get("loss/entropy")) is not None:
            keep_largest("entropy", max(entropy, 0.0))
            keep_largest("bonus", metrics.get("train/temperature", 0.0) * abs(entropy))
            most = sum(map(math.log, spaces.discrete_parts))
            most = min(most, seen["entropy"]) if spaces.mask_source else most
            is_low = entropy < most / 20 + _COLLAPSED_ENTROPY * spaces.continuous_size
            seen["has_collapsed"] = is_low and (seen.get("has_collapsed") or self._progress < 1 / 3)

    def _no_episode(self) -> Signs:
        config, limit = self._config, self._facts.time_limit
        envs = self._rows * (config.algorithm.actor_count or 1)
        done, total = self._state.steps // envs, config.run.steps // envs
        is_late, will_end = done >= min(max(total / 4, 100), 5_000), limit and limit <= total
        is_due = self._state.episode_return is None and is_late and not will_end
        return {"no episode": {"steps": done}} if is_due and not config.algorithm.is_offline else {}

    def _divergence(self, metrics: Mapping[str, float]) -> Signs:
        settings, seen = self._config.algorithm, self._seen
        reward = float(self._agent.rewards(tf.constant(seen["reward"])))
        if not settings.normalize_rewards:
            reward = max(reward, 1.0)  # an algorithm may learn from rewards of its own
        horizon = 1 / (1 - settings.gamma) if settings.gamma < 1 else self._facts.time_limit
        possible = (reward + seen.get("bonus", 0.0)) * (horizon or self._state.steps) + 1
        error = metrics.get("loss/value", metrics.get("loss/critic", 0.0))
        size = max(abs(metrics.get("train/q_value", 0.0)), math.sqrt(abs(error)))
        return {"divergence": {"size": size, "possible": possible}} if size > 3 * possible else {}

    def _stalling(self) -> Signs:
        seen, signs = self._seen, Signs()
        if self._agent.counters.updates < _FEWEST_UPDATES:
            return signs
        is_flat = len(seen.get("returns", ())) > 2 and not seen["has_varied"]
        if is_flat and self._progress >= 0.3:
            signs["flat returns"] = {"value": seen["first_return"]}
        if seen.get("has_collapsed"):
            signs["entropy"] = {}
        if seen.get("explained", 1) < 0.1 and self._progress >= 0.5 and not is_flat:
            signs["critic"] = {"share": seen["explained"]}
        return signs

    def _no_better_than_random(self, latest: Evaluation) -> Signs:
        best, random = self._seen["best"], self._seen["random"]
        if len(best) < _FEWEST_EPISODES and fmean(best) > fmean(random):
            return {}
        # The best of several evaluations is lucky, so it needs the wider margin.
        if _is_ahead(latest.returns, random, 2) or _is_ahead(best, random, 3):
            return {}
        return {"random": {"best": fmean(best), "random": fmean(random)}}

    def _gap_to_training(self) -> Signs:
        best, recent = self._seen["best"], self._seen.get("returns")
        if not recent:
            return {}
        training = fmean(recent)
        gain = max(training - self._seen["first_return"], abs(training) / 4)
        if training - fmean(best) <= gain / 2 + 2 * (_error(best) + _error(recent)):
            return {}
        name = "overfitting" if self._config.eval_env.is_given else "needs sampling"
        return {name: {"best": fmean(best), "training": training}}


def _saturation(shares: np.ndarray, most: float) -> Signs:
    return {"bounds": {"share": shares.mean()}} if shares.size and shares.mean() > most else {}


def _has_risen(seen: Mapping[str, Any]) -> bool:
    """Whether training returns are clearly above their first."""
    recent = seen.get("returns", ())
    return len(recent) > 1 and fmean(recent) - seen["first_return"] > 3 * _error(recent)


def _error(values: Sequence[float]) -> float:
    """The standard error of their mean."""
    return stdev(values) / math.sqrt(len(values)) if len(values) > 1 else 0.0


def _is_ahead(returns: list[float], others: list[float], errors: float) -> bool:
    """Both are of the same episodes, so their differences leave out each episode's luck."""
    gains = [ours - theirs for ours, theirs in zip(returns, others, strict=True)]
    return fmean(gains) > errors * _error(gains)


def _is_far_ahead(returns: list[float], others: list[float]) -> bool:
    return _is_ahead(returns, others, 2) and fmean(returns) - fmean(others) > pstdev(returns)
