"""Playing whole episodes on Gymnasium envs, and adding them up."""

import dataclasses
import logging
import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym

from tfrl.envs import reading
from tfrl.envs.factory import EnvFactory
from tfrl.envs.steps import Episodes, numbers_in
from tfrl.errors import RunError
from tfrl.evaluation.players import Episode, Player, call_env

log = logging.getLogger("tfrl")

_MOST_ENVS = 32


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """`info` holds the means of the numbers in each episode's last `info`."""

    mean_return: float
    std_return: float
    returns: list[float]
    mean_length: float
    info: dict[str, float]


def envs_to_open(factory: EnvFactory, episodes: int) -> int:
    """Several envs share each call of the policy, where the env is known to allow several."""
    entry_point = str(factory.spec.entry_point) if factory.spec else ""
    known = entry_point.startswith(("gymnasium.", "ale_py."))
    settings = factory.settings
    processes = settings.workers if settings.backend == "subprocess" else 1
    return min(episodes, _MOST_ENVS if known else math.ceil(settings.count / processes), _MOST_ENVS)


def score(
    player: Player,
    envs: Sequence[gym.Env],
    name: str,
    *,
    episodes: int,
    seed: int,
    max_steps: int,
    watch: Callable[[Sequence[Episode]], None] = lambda episodes: None,
) -> Evaluation:
    """Episode i starts from `reset(seed=seed + i)`. `watch` sees those in play before each step."""
    played: list[Episode] = []
    cut = 0
    while len(played) < episodes:
        seeds = range(seed + len(played), seed + episodes)
        playing = [_start(env, name, one) for env, one in zip(envs, seeds, strict=False)]
        played += playing
        while playing and playing[0].length < max_steps:
            watch(playing)
            try:
                turns = list(zip(playing, player(playing), strict=True))
                playing = [episode for episode, action in turns if _step(episode, action)]
            except reading.BadValue as error:
                place = f"at step {playing[error.row].length} of its episode"
                raise RunError(f"An evaluation env of {name}, {place}: {error}.") from None
        cut += len(playing)
    if cut:
        log.warning(
            f"{cut} evaluation episodes had not ended after {max_steps:,} steps: cut there."
        )

    totals = Episodes()
    for episode in played:
        totals.add_info(numbers_in(episode.info))
    returns = [episode.total for episode in played]
    lengths = [episode.length for episode in played]
    return Evaluation(
        statistics.fmean(returns),
        statistics.pstdev(returns),
        returns,
        statistics.fmean(lengths),
        totals.info_means,
    )


def _start(env: gym.Env, name: str, seed: int) -> Episode:
    return Episode(env, name, *call_env(name, env.reset, seed=seed))


def _step(episode: Episode, action: Any) -> bool:
    """Take a step, and say whether the episode goes on."""
    episode.length += 1
    episode.observation, reward, terminated, truncated, episode.info = call_env(
        episode.name, episode.env.step, action
    )
    episode.reward = reading.read_number(reward, "reward", 0)
    if not math.isfinite(episode.reward):
        raise reading.BadValue("the reward is NaN or infinite")
    episode.total += episode.reward
    return not (terminated or truncated)
