"""One way to ask for actions, whether from a policy, an object with `act` or a plain function."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from tfrl.config.sections import NO_ENV
from tfrl.envs import reading
from tfrl.envs.probe import random_actions
from tfrl.envs.steps import RESET, RUNNING, Steps
from tfrl.envs.teams import turns_in
from tfrl.errors import InputError
from tfrl.inference import names
from tfrl.leaves import MASK
from tfrl.spaces import Spaces
from tfrl.types import Arrays

if TYPE_CHECKING:
    from tfrl.inference.policy import Policy

log = logging.getLogger("tfrl")

# From a group's last step, which of its envs are playing, and a state that starts as None, to the
# actions of all its envs and the next state.
Player = Callable[[Steps, np.ndarray, Any], tuple[Arrays, Any]]


def spaces_advice(trained_on: str) -> str:
    return " Its spaces came from its data. Train it with --env or data.action_space." * (
        trained_on == NO_ENV
    )


def policy_player(policy: "Policy", spaces: Spaces, stochastic: bool) -> Player:
    """`spaces` are the env's."""
    if difference := policy._spaces.difference(spaces):
        advice = spaces_advice(policy.metadata["env"]["id"])
        raise InputError(f"The policy does not fit this env: {difference}.{advice}")
    ours, theirs = ([*x.observations, *x.actions] for x in (policy._spaces, spaces))
    for leaf, other in zip(ours, theirs, strict=True):
        if leaf.kind == "discrete" and (leaf.low != other.low).any():
            raise InputError(
                f"The policy does not fit this env: '{leaf.name}' starts at {leaf.low} for the "
                f"policy and at {other.low} in the env."
            )

    def play(steps: Steps, playing: np.ndarray, state: Any) -> tuple[Arrays, Any]:
        if state is not None and spaces.agents:  # one that joins has no past
            state = np.where(steps.status[:, None] == RESET, 0, state)
        context = {names.PREVIOUS_REWARD: steps.reward, names.STATE: state}
        outputs = policy._run(spaces.unpack(steps.inputs) | context, stochastic)
        return outputs, outputs.get(names.NEXT_STATE)

    return play


def random_player(spaces: Spaces) -> Player:
    generator = np.random.default_rng(0)

    def play(steps: Steps, playing: np.ndarray, _: None) -> tuple[Arrays, None]:
        actions = spaces.blank_actions(len(playing))
        for row in np.flatnonzero(playing).tolist():
            own = {name: rows[row : row + 1] for name, rows in steps.inputs.items()}
            for name, [action] in random_actions(spaces, own, generator).items():
                actions[name][row] = action
        return actions, None

    return play


@dataclasses.dataclass
class _Seat:
    seen: Any = None
    info: Any = None
    state: Any = None
    next_action: Any = None


class Passthrough(gym.Wrapper):
    """Hides observations and actions from a group, so that a rule gets the env's own."""

    def __init__(self, env: gym.Env, own: Spaces) -> None:
        super().__init__(env)
        self.spaces = Spaces(gym.spaces.Discrete(1), gym.spaces.Discrete(1), agents=own.agents)
        self.seats = [_Seat() for _ in range(own.rows)]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed)
        return self._hidden(observation, info, RESET), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        actions = [seat.next_action for seat in self.seats]
        observation, *outcome, info = self.env.step(actions if self.spaces.agents else actions[0])
        return self._hidden(observation, info, RUNNING), *outcome, info  # type: ignore[return-value]

    def _hidden(self, observation: Any, info: dict[str, Any], status: int) -> Any:
        turns = turns_in(self.spaces, observation, status, 0.0, info)
        for turn in turns:
            state = None if turn.status == RESET else self.seats[turn.seat].state
            self.seats[turn.seat] = _Seat(turn.observation, turn.info, state)
        return [turn._replace(observation=0) for turn in turns] if self.spaces.agents else 0


def rule_player(rule: Any, envs: Sequence[Passthrough], spaces: Spaces, stochastic: bool) -> Player:
    """A function is given the observation alone. An `act` method is called as `Policy.act` is."""
    if not hasattr(rule, "act") and not callable(rule):
        raise InputError(
            f"Cannot evaluate a {type(rule).__name__}; expected a policy, a path or a function."
        )
    if stochastic and not hasattr(rule, "act"):
        log.warning("stochastic has no effect: a function is given the observation alone.")

    def act(env: Passthrough, seat: _Seat, reward: float) -> tuple[Any, Any]:
        if not hasattr(rule, "act"):
            return rule(seat.seen), None
        options = {"previous_reward": reward, "stochastic": stochastic}
        if spaces.mask_source:
            options[MASK] = reading.find_mask(spaces, env, seat.seen, seat.info)
        return rule.act(seat.seen, state=seat.state, **options)

    def play(steps: Steps, playing: np.ndarray, _: None) -> tuple[Arrays, None]:
        for row in np.flatnonzero(playing).tolist():
            env = envs[row // spaces.rows]
            seat = env.seats[row % spaces.rows]
            seat.next_action, seat.state = act(env, seat, steps.reward.item(row))
        return envs[0].spaces.blank_actions(len(playing)), None

    return play
