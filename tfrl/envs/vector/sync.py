"""A group of Gymnasium envs stepped one after another in this process."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from tfrl.envs import reading
from tfrl.envs.calls import EnvCall
from tfrl.envs.factory import close_envs, make_envs
from tfrl.envs.global_generators import OwnGlobalGenerators
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED, Steps, numbers_in
from tfrl.envs.vector.seats import Seats
from tfrl.errors import EnvCrash, RunError
from tfrl.spaces import Spaces
from tfrl.types import Arrays, State


@dataclasses.dataclass(frozen=True)
class GroupSpec:
    """What a group of envs needs to know besides the envs themselves."""

    name: str
    spaces: Spaces
    seeds: Sequence[int]  # one for each env's first reset
    replay_steps: int = 0  # the longest episode that a checkpoint can replay
    first_index: int = 0  # how messages number the first env
    noun: str = "Env"
    max_steps: int | None = None  # a time limit besides the env's own
    reward_dtype: type = np.float32
    own_global_generators: bool = False


@dataclasses.dataclass(slots=True)
class _Episode:
    """Enough about one env's current episode to play it again."""

    seed: int | None  # the seed of its next reset, if that is to be seeded
    start: State = dataclasses.field(default_factory=dict)  # the seed or generator it began with
    actions: list[Arrays] = dataclasses.field(default_factory=list)  # those of the whole group
    call_steps: list[int] = dataclasses.field(default_factory=list)  # its length at each call
    length: int = 0
    over: bool = True


class SyncGroup:
    """It writes observations into `inputs`, if it is given those arrays."""

    def __init__(
        self, envs: Sequence[gym.Env], spec: GroupSpec, inputs: Arrays | None = None
    ) -> None:
        envs = [OwnGlobalGenerators(env) for env in envs] if spec.own_global_generators else envs
        self._envs = [TimeLimit(env, spec.max_steps) for env in envs] if spec.max_steps else envs
        self._spec, self.count, self.agents = spec, len(envs), spec.spaces.agents
        self._episodes = [_Episode(seed) for seed in spec.seeds]
        self._primed: set[int] = set()
        self._inputs = inputs or spec.spaces.blank_inputs(len(envs) * spec.spaces.rows)
        self._leaves = spec.spaces.unpack(self._inputs)
        # The usual observation is one float array with no mask, and needs no more than a copy.
        [first, *others] = spec.spaces.inputs
        self._plain_shape = (
            first.shape if first.is_float and not first.path and not others else None
        )
        for leaf in spec.spaces.observations:
            self._leaves[leaf.name][:] = np.clip(0, leaf.low, leaf.high)
        self._seats = None
        if spec.spaces.agents:
            self._seats = Seats(self._envs, spec.spaces, self._inputs, spec.reward_dtype)

    @classmethod
    def make(
        cls, factory: Callable[[], gym.Env], spec: GroupSpec, inputs: Arrays | None = None
    ) -> "SyncGroup":
        return cls(make_envs(factory, spec.seeds), spec, inputs)

    def step(self, actions: Arrays, active: np.ndarray | None = None) -> Steps:
        spaces, count = self._spec.spaces, len(self._envs)
        if active is not None and self._seats:
            active = np.logical_or.reduce(active.reshape(count, -1), axis=1)
        rows = range(count) if active is None else np.flatnonzero(active).tolist()
        try:
            steps = self._step_rows(rows, spaces.action_rows(actions), actions)
        except reading.BadValue as error:
            raise RunError(f"{self._place(error.row)}: {error}.") from None
        try:
            reading.check_batch(spaces, steps.inputs, steps.reward)
        except reading.BadValue as error:
            row, seat = divmod(error.row, spaces.rows)
            agent = f"for {spaces.agents[seat]}, " if spaces.agents else ""
            raise RunError(f"{self._place(row)}: {agent}{error}.") from None
        return steps

    def restart(self, seeds: Sequence[int]) -> Steps:
        """A reset step for as many envs as there are seeds."""
        self._episodes[: len(seeds)] = map(_Episode, seeds)
        spaces = self._spec.spaces
        rows = np.arange(self.count * spaces.rows)
        return self.step(spaces.blank_actions(len(rows)), rows < len(seeds) * spaces.rows)

    def state(self) -> list[State]:
        return [self._state_of(row) for row in range(len(self._envs))]

    def restore(self, states: list[State], calls: Sequence[EnvCall] = ()) -> bool:
        exact = []
        for row, state in enumerate(states):
            waiting = collections.deque(calls)
            exact.append(self._replay(row, state, waiting))
            for call in waiting:
                self._call(row, call)
        return all(exact)

    def call(self, call: EnvCall) -> list[Any]:
        results = [self._call(row, call) for row in range(self.count)]
        for episode in self._episodes:
            episode.call_steps.append(episode.length)
        return results

    def close(self) -> None:
        envs, self._envs = self._envs, []
        close_envs(envs)

    def _call(self, row: int, call: EnvCall) -> Any:
        self._prime(row, self._episodes[row].seed or 0)
        return call.on(self._envs[row], self._spec.name)

    def _prime(self, row: int, seed: int | None) -> None:
        """An env may count on having been reset before anything else is asked of it."""
        if row not in self._primed:
            self._primed.add(row)
            self._envs[row].reset(seed=seed)

    def _reset(self, row: int) -> None:
        env, episode = self._envs[row], self._episodes[row]
        seed, episode.seed = episode.seed, None
        episode.actions, episode.call_steps, episode.length, episode.over = [], [], 0, False
        self._primed.add(row)
        episode.start = {"generator": _generator_state(env)} if seed is None else {"seed": seed}
        if seed is not None:
            _seed_spaces(env.unwrapped, seed)
        observation, info = env.reset(seed=seed)
        if self._seats:
            self._seats.begin(row, observation)
        else:
            self._observe(row, observation, info)

    def _step_rows(self, rows: Iterable[int], env_actions: Sequence[Any], actions: Arrays) -> Steps:
        """For a fast env this loop is the largest cost of training, so it makes few calls."""
        envs, episodes, spec = self._envs, self._episodes, self._spec
        rewards, statuses, final_infos = [0.0] * len(envs), bytearray([RESET]) * len(envs), []
        out, shape, seats = next(iter(self._inputs.values())), self._plain_shape, self._seats
        try:
            for row in rows:
                episode = episodes[row]
                if episode.over:
                    self._reset(row)
                    continue
                episode.length += 1
                if episode.length <= spec.replay_steps:
                    episode.actions.append(actions)
                if seats:
                    episode.over = seats.step(row, env_actions)
                    continue
                observation, reward, terminated, truncated, info = envs[row].step(env_actions[row])
                if terminated or truncated:
                    episode.over = True
                    statuses[row] = TERMINATED if terminated else TRUNCATED
                    final_infos.append(numbers_in(info))
                else:
                    statuses[row] = RUNNING
                if type(observation) is np.ndarray and observation.shape == shape:
                    out[row] = observation
                else:
                    self._observe(row, observation, info)
                if not isinstance(reward, float):
                    reward = reading.read_number(reward, "reward", row)
                rewards[row] = reward
        except reading.BadValue as error:
            error.row = row
            raise
        except (Exception, SystemExit) as error:
            raise EnvCrash.of(self._place(row), error) from error
        if seats:
            return seats.take()
        status = np.frombuffer(statuses, np.uint8)
        return Steps(self._inputs, np.array(rewards, spec.reward_dtype), status, final_infos)

    def _observe(self, row: int, observation: Any, info: dict[str, Any]) -> None:
        spaces = self._spec.spaces
        reading.write_observation(spaces, observation, self._leaves, row)
        if spaces.mask_source:
            mask = reading.find_mask(spaces, self._envs[row], observation, info)
            reading.write_mask(spaces, mask, self._inputs, row, final=self._episodes[row].over)

    def _place(self, row: int) -> str:
        index, length = self._spec.first_index + row, self._episodes[row].length
        return f"{self._spec.noun} {index} of {self._spec.name}, at step {length} of its episode"

    def _in_batch(self, row: int) -> int | slice:
        width = len(self._spec.spaces.agents)
        return slice(row * width, (row + 1) * width) if width else row

    def _state_of(self, row: int) -> State:
        episode, own = self._episodes[row], self._in_batch(row)
        if episode.seed is not None:
            return {"next_seed": episode.seed}
        if not self._spec.replay_steps or episode.length > len(episode.actions):
            return {}
        return {
            "start": episode.start,
            "length": episode.length,
            "call_steps": list(episode.call_steps),
            "actions": {
                leaf.name: np.array([step[leaf.name][own] for step in episode.actions], leaf.dtype)
                for leaf in self._spec.spaces.actions
            },
            "inputs": {name: array[own, ...].copy() for name, array in self._leaves.items()},
        }

    def _replay(self, row: int, state: State, calls: collections.deque[EnvCall]) -> bool:
        """Play an episode again from its start, and see if it leads to the saved observation.

        Each of the `calls` is taken, and made, at the step where it was made before.
        """
        env, episode = self._envs[row], self._episodes[row]
        if "start" not in state:
            episode.seed = state.get("next_seed", episode.seed)
            return "next_seed" in state
        fresh_seed, episode.seed = episode.seed, state["start"].get("seed")
        call_steps = state.get("call_steps", [])

        def call_up_to(step: int) -> None:
            while len(calls) > sum(later > step for later in call_steps):
                self._call(row, calls.popleft())

        try:
            if episode.seed is None:
                self._prime(row, fresh_seed)
            call_up_to(-1)
            if episode.seed is None:
                env.np_random.bit_generator.state = state["start"]["generator"]
            self._reset(row)
            for step in range(state["length"]):
                if episode.over:
                    break
                call_up_to(step)
                self._replay_step(row, {name: x[step] for name, x in state["actions"].items()})
            episode.call_steps = call_steps
            exact = episode.length == state["length"] and all(
                np.array_equal(self._leaves[name][self._in_batch(row)], saved)
                for name, saved in state["inputs"].items()
            )
        except Exception:
            # An episode that has gone another way may well refuse the recorded actions.
            exact = False
        if not exact:
            self._episodes[row] = _Episode(fresh_seed)
        if self._seats:
            self._seats.take()  # what the replay left there is no part of the next step
        return exact

    def _replay_step(self, row: int, action: Arrays) -> None:
        """With a batch in which every env has this one's action."""
        spaces, count = self._spec.spaces, self.count
        own = {x.name: action[x.name].reshape(spaces.rows, *x.shape) for x in spaces.actions}
        batch = {name: np.concatenate([x] * count) for name, x in own.items()}
        self._step_rows([row], spaces.action_rows(own) * count, batch)


def _generator_state(env: gym.Env) -> Any:
    generator = getattr(env.np_random, "bit_generator", None)
    return None if generator is None else generator.state


def _seed_spaces(env: gym.Env, seed: int) -> None:
    """An env may sample them, as for a random opponent, and `reset` leaves them unseeded."""
    for offset, role in enumerate(("action_space", "observation_space")):
        if isinstance(space := getattr(env, role, None), gym.Space):
            space.seed(2 * seed + offset)
