"""One way to ask for actions, whether from a policy, an object with `act` or a plain function."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from tfrl.envs import reading
from tfrl.envs.vector.remote import WorkerLost
from tfrl.errors import EnvCrash, InputError
from tfrl.inference import names
from tfrl.spaces import MASK, Spaces

if TYPE_CHECKING:
    from tfrl.inference.policy import Policy


@dataclasses.dataclass
class Episode:
    """An episode that is being played."""

    env: gym.Env
    name: str
    observation: Any
    info: dict[str, Any]
    state: Any = None
    reward: float = 0.0
    total: float = 0.0
    length: int = 0

    def mask(self, spaces: Spaces) -> Any:
        return call_env(self.name, reading.find_mask, spaces, self.env, self.observation, self.info)


def call_env(name: str, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return method(*args, **kwargs)
    except WorkerLost:
        raise
    except (Exception, SystemExit) as error:
        raise EnvCrash.of(f"An evaluation env of {name}", error) from error


# Gives an action for each episode, and moves its `state` on.
Player = Callable[[Sequence[Episode]], list[Any]]


def batched_player(policy: "Policy", spaces: Spaces, stochastic: bool) -> Player:
    """`spaces` are the env's, which say where its masks come from."""
    if difference := policy._spaces.difference(spaces):
        raise InputError(f"The policy does not fit this env: {difference}.")

    ours, theirs = ([*x.observations, *x.actions] for x in (policy._spaces, spaces))
    for leaf, other in zip(ours, theirs, strict=True):
        if leaf.kind == "discrete" and (leaf.low != other.low).any():
            raise InputError(
                f"The policy does not fit this env: '{leaf.name}' starts at {leaf.low} for the "
                f"policy and at {other.low} in the env."
            )

    def play(episodes: Sequence[Episode]) -> list[Any]:
        inputs = spaces.blank_inputs(len(episodes))
        for row, episode in enumerate(episodes):
            reading.write_observation(spaces, episode.observation, inputs, row)
            if spaces.mask_source:
                reading.write_mask(spaces, episode.mask(spaces), inputs, row, final=False)
        inputs[names.PREVIOUS_REWARD] = np.array([episode.reward for episode in episodes])
        reading.check_batch(spaces, inputs, inputs[names.PREVIOUS_REWARD])
        if episodes[0].state is not None:
            inputs[names.STATE] = np.stack([episode.state for episode in episodes])
        outputs = policy._run(inputs, stochastic)
        for episode, state in zip(episodes, outputs.get(names.NEXT_STATE, ()), strict=False):
            episode.state = state
        return spaces.action_rows(outputs)

    return play


def plain_player(rule: Any, spaces: Spaces, stochastic: bool) -> Player:
    """A function is given the observation alone. An `act` method is called as `Policy.act` is."""
    if not hasattr(rule, "act") and not callable(rule):
        raise InputError(
            f"Cannot evaluate a {type(rule).__name__}; expected a policy, a path or a function."
        )

    def act(episode: Episode) -> Any:
        if not hasattr(rule, "act"):
            return rule(episode.observation)
        options = {"previous_reward": episode.reward, "stochastic": stochastic}
        if spaces.mask_source:
            options[MASK] = episode.mask(spaces)
        action, episode.state = rule.act(episode.observation, state=episode.state, **options)
        return action

    return lambda episodes: [act(episode) for episode in episodes]
