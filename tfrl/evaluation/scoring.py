"""Playing whole episodes on the groups of envs that training uses, and adding them up."""

import dataclasses
import logging
import math
import statistics
from collections.abc import Callable

import numpy as np

from tfrl.envs.factory import EnvFactory
from tfrl.envs.steps import RESET, TRUNCATED
from tfrl.envs.vector.subprocesses import SubprocessGroup
from tfrl.envs.vector.sync import GroupSpec, SyncGroup
from tfrl.evaluation.players import Player
from tfrl.metrics import HostMetrics
from tfrl.spaces import Spaces

log = logging.getLogger("tfrl")

_MOST_ENVS = 32


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """`info` holds the means of the numbers in each episode's last `info`.

    With several agents, an episode's return and length are means over those that played, and
    `info` has each agent's `return/NAME` too.
    """

    mean_return: float
    std_return: float
    returns: list[float]
    mean_length: float
    info: dict[str, float]


def metric_of(evaluation: Evaluation, key: str) -> float | None:
    return evaluation.mean_return if key == "return" else evaluation.info.get(key)


def envs_to_open(factory: EnvFactory, episodes: int) -> int:
    """Several envs share each call of the policy, where the env is known to allow several."""
    settings = factory.settings
    processes = settings.workers if settings.backend == "subprocess" else 1
    allowed = _MOST_ENVS if factory.is_stock else math.ceil(settings.count / processes)
    return min(episodes, allowed, _MOST_ENVS)


def group_spec(
    name: str, spaces: Spaces, count: int, max_steps: int, own_generators: bool = True
) -> GroupSpec:
    return GroupSpec(
        name,
        spaces,
        range(count),
        noun="Evaluation env",
        max_steps=max_steps,
        reward_dtype=float,
        own_global_generators=own_generators,
    )


def score(
    player: Player,
    group: SyncGroup | SubprocessGroup,
    seeds: range,
    *,
    cut_at: int | None = None,
    watch: Callable[[], None] = lambda: None,
    all_or_none: str | None = None,
) -> Evaluation:
    """One episode for each seed. `watch` is called before each step.

    Episodes that a time limit of `cut_at` ends draw a notice. The key `all_or_none` of the last
    `info` gets a mean only if every episode, and every agent, has it.
    """
    returns: list[float] = []
    infos, steps_taken, cut, reported, ended = HostMetrics(), 0.0, 0, 0, 0
    shape = group.count, len(group.agents) or 1
    while remaining := seeds[len(returns) :][: group.count]:
        steps, state = group.restart(remaining), None
        final_infos: list[dict[str, float]] = []
        playing = steps.continuing(np.arange(group.count) < len(remaining))
        (totals, lengths), time = np.zeros((2, *shape)), 0
        while playing.any():
            watch()
            actions, state = player(steps, playing, state)
            steps, time = group.step(actions, playing), time + 1
            if (steps.status[playing] == RESET).any():
                break  # a worker was lost, so these episodes are played again
            totals, lengths = totals + steps.reward.reshape(shape), lengths + playing.reshape(shape)
            playing, final_infos = steps.continuing(playing), final_infos + steps.final_infos
        else:
            for own, steps_of_each in zip(totals[: len(remaining)], lengths, strict=False):
                played = np.flatnonzero(steps_of_each).tolist()
                returns.append(own[played].mean().item())
                steps_taken += steps_of_each[played].mean().item()
                if group.agents:
                    infos.add({f"return/{group.agents[x]}": own[x].item() for x in played})
            if time == cut_at:
                cut += (steps.status == TRUNCATED).reshape(shape).any(axis=1).sum()
            for info in final_infos:
                infos.add(info)
                reported, ended = reported + (all_or_none in info), ended + 1
    if cut:
        log.warning(f"{cut} evaluation episodes had not ended after {cut_at:,} steps: cut there.")
    mean, spread = statistics.fmean(returns), statistics.pstdev(returns)
    means = infos.take_means()
    is_partial = reported < max(ended, len(returns))
    if all_or_none and is_partial and not all_or_none.startswith("return/"):
        means.pop(all_or_none, None)
    return Evaluation(mean, spread, returns, steps_taken / len(returns), means)
