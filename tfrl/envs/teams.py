"""A PettingZoo `ParallelEnv` as one env, whose spaces are those of each of its agents."""

import dataclasses
import functools
import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from tfrl.envs.reading import BadValue
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED
from tfrl.errors import InputError
from tfrl.spaces import OWN_OBSERVATION, Spaces, with_key

log = logging.getLogger("tfrl")

AGENT_INDEX, GLOBAL_STATE = "agent_index", "global_state"


class Turn(NamedTuple):
    """What a step brought one agent. Joining is a reset step, as at the start of an episode."""

    seat: int  # its index in `possible_agents`
    status: int
    observation: Any  # None only if it terminated
    reward: Any
    info: dict[str, Any]


def turns_in(
    spaces: Spaces, observation: Any, status: int, reward: Any, info: dict[str, Any]
) -> list[Turn]:
    """What any env's step gave, with a lone agent as a team of one."""
    return observation if spaces.agents else [Turn(0, status, observation, reward, info)]


def is_pettingzoo(env: Any, kinds: Sequence[str] = ("ParallelEnv", "AECEnv")) -> bool:
    """Whoever has made such an env has imported PettingZoo."""
    module = sys.modules.get("pettingzoo")
    return module is not None and any(isinstance(env, getattr(module, kind)) for kind in kinds)


class Team(gym.Env):
    """Its observation is a list of `Turn`, and its action a list with one for each seat.

    It terminates when no agent is left. Every reset has a seed, drawn from its own generator, so
    that an episode can be replayed.
    """

    def __init__(self, env: Any, agent_index: bool) -> None:
        if is_pettingzoo(env, ["AECEnv"]):
            raise InputError(
                "This is a turn-based PettingZoo env, and tfrl's agents act at once. Name its "
                "parallel_env, or put pettingzoo.utils:aec_to_parallel in env.wrappers. For a game "
                "of turns, write a Gymnasium env that plays the other side."
            )
        self.parallel, self.agents = env, tuple(getattr(env, "possible_agents", ()))
        if not self.agents:
            raise InputError("The env has no possible_agents. List all that can ever play there.")
        self._seats = {name: seat for seat, name in enumerate(self.agents)}
        self._playing: list[Any] = []
        self._lingering: set[Any] = set()  # they have ended, and are still in the env's agents
        self.action_space = self._shared("action", "pad_action_space_v0")
        own = self.observation_space = self._shared("observation", "pad_observations_v0")
        self._adds_index, self._is_dict = agent_index, isinstance(own, gym.spaces.Dict)
        if agent_index:
            index = gym.spaces.Discrete(len(self.agents))
            self.observation_space = with_key(own, AGENT_INDEX, index)
        self.metadata = getattr(env, "metadata", {})
        self.render_mode = getattr(env, "render_mode", None)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        observations, infos = _by_agent(self.parallel.reset(seed=seed), "observations, infos")
        self._playing, self._lingering = list(self.parallel.agents), set()
        if not self._playing:
            raise BadValue("no agent plays after the reset. List them in the env's agents")
        return [self._turn(name, RESET, observations, 0.0, infos) for name in self._playing], {}

    def step(self, action: Sequence[Any]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        acted = {name: action[self._seats[name]] for name in self._playing}
        observations, rewards, terminated, truncated, infos = _by_agent(
            self.parallel.step(acted), "observations, rewards, terminations, truncations, infos"
        )
        ended = {x: TRUNCATED for x in truncated if truncated[x]}
        ended |= {x: TERMINATED for x in terminated if terminated[x]}
        present = self.parallel.agents
        self._playing = [name for name in present if name not in ended]
        for name in self._lingering.intersection(self._playing):
            raise BadValue(f"{name!r} has ended, but is still in the env's agents. Remove it")
        self._lingering = ended.keys() & present
        if any(rewards[name] for name in rewards.keys() - acted.keys()):
            _warn_of_lost_rewards()
        statuses = {x: ended.get(x, RUNNING if x in present else TERMINATED) for x in acted}
        turns = [self._turn(x, statuses[x], observations, rewards.get(x, 0), infos) for x in acted]
        joining = (name for name in self._playing if name not in acted)
        turns += [self._turn(name, RESET, observations, 0.0, infos) for name in joining]
        return turns, 0.0, not self._playing, False, {}

    def render(self) -> Any:
        return self.parallel.render()

    def close(self) -> None:
        self.parallel.close()

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self.parallel, name) or hasattr(self.parallel.unwrapped, name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(
            self.parallel if hasattr(self.parallel, name) else self.parallel.unwrapped, name
        )

    def with_state(self, spaces: Spaces) -> Spaces:
        """The spaces with the env's `state()` as one more key. The env must have been reset."""
        try:
            shape = np.shape(self.parallel.state())
        except NotImplementedError as error:
            raise InputError(
                f"network.critic_only names {GLOBAL_STATE}, but the env has no state()."
            ) from error
        space = getattr(self.parallel, "state_space", None) or gym.spaces.Box(
            -np.inf, np.inf, shape
        )
        return dataclasses.replace(
            spaces,
            observation_space=with_key(spaces.observation_space, GLOBAL_STATE, space),
            is_wrapped=not isinstance(spaces.observation_space, gym.spaces.Dict),
        )

    def _turn(
        self, name: Any, status: int, observations: Mapping[Any, Any], reward: Any, infos: Any
    ) -> Turn:
        if name not in self._seats:
            raise BadValue(f"{name!r} is not among the env's possible_agents")
        seat, observation = self._seats[name], observations.get(name)
        if observation is None and status != TERMINATED:
            raise BadValue(
                f"{name!r} has no observation. Give one to each agent that acted or joins"
            )
        if self._adds_index and observation is not None:
            own = observation if self._is_dict else {OWN_OBSERVATION: observation}
            observation = {**own, AGENT_INDEX: seat}
        return Turn(seat, status, observation, reward, infos.get(name) or {})

    def _shared(self, role: str, remedy: str) -> gym.Space:
        if not callable(space_of := getattr(self.parallel, f"{role}_space")):
            raise InputError(f"A PettingZoo env's {role}_space is a method that takes an agent.")
        first, *others = map(space_of, self.agents)
        for name, space in zip(self.agents[1:], others, strict=True):
            if space != first:
                raise InputError(
                    f"Agents share one policy, but the {role} space is {first} for "
                    f"{self.agents[0]!r} and {space} for {name!r}. Make them alike, as "
                    f"supersuit:{remedy} in env.wrappers does, and set env.agent_index."
                )
        return first


def team_of(env: gym.Env) -> Team | None:
    return env.unwrapped if isinstance(env.unwrapped, Team) else None


def adds_state(spaces: Spaces, env: gym.Env) -> bool:
    """Whether these spaces have a `global_state` that is not in the agents' own observations."""
    has_key = any(leaf.path[:1] == (GLOBAL_STATE,) for leaf in spaces.observations)
    return has_key and GLOBAL_STATE not in getattr(env.observation_space, "spaces", ())


def _by_agent(result: Any, parts: str) -> Any:
    is_whole = isinstance(result, tuple) and len(result) == len(parts.split())
    if not (is_whole and all(isinstance(part, Mapping) for part in result)):
        raise BadValue(f"a PettingZoo env should return ({parts}), each a dict by agent")
    return result


@functools.cache  # once in a process
def _warn_of_lost_rewards() -> None:
    log.warning("The env gave a reward to an agent that did not act. Such rewards are ignored.")
