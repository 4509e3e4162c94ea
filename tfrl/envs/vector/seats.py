"""The rows of a group of multi-agent envs: each env has one for each of its possible agents.

A row whose agent is not playing takes reset steps, which count for nothing.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs import reading
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED, Steps, numbers_in
from tfrl.envs.teams import GLOBAL_STATE, Turn, adds_state
from tfrl.leaves import MASK, is_under
from tfrl.spaces import Spaces
from tfrl.types import Arrays


class Seats:
    """It writes into `inputs`. `take` gives the rest of what has happened since the last."""

    def __init__(
        self, envs: Sequence[gym.Env], spaces: Spaces, inputs: Arrays, reward_dtype: type
    ) -> None:
        self._envs, self._width, self._inputs = envs, spaces.rows, inputs
        added = [GLOBAL_STATE] if adds_state(spaces, envs[0]) else []
        self._own = spaces.without([*spaces.critic_only, *added])
        self._state = [x for x in spaces.observations if added and is_under(x.key, GLOBAL_STATE)]
        self._leaves, count = spaces.unpack(inputs), len(envs) * spaces.rows
        self._playing = np.zeros(count, bool)
        self._reward: np.ndarray = np.zeros(count, reward_dtype)
        self._status, self._final_infos = np.full(count, RESET, np.uint8), list[Any]()

    def begin(self, index: int, turns: list[Turn]) -> None:
        """No row keeps anything of an earlier episode, which a replay of this one would lack."""
        for leaf in self._own.inputs if len(turns) < self._width else ():
            blank = 1 if leaf.name == MASK else np.clip(0, leaf.low, leaf.high)
            self._leaves[leaf.name][index * self._width : (index + 1) * self._width] = blank
        self._write(index, turns, is_cut=False)

    def step(self, index: int, actions: Sequence[Any]) -> bool:
        """Step one env, given the actions of all rows. Returns whether its episode is over."""
        own = actions[index * self._width : (index + 1) * self._width]
        turns, _, is_over, is_cut, _ = self._envs[index].step(own)
        self._write(index, turns, is_cut)
        return is_over or is_cut

    def _write(self, index: int, turns: list[Turn], is_cut: bool) -> None:
        env, spaces, first = self._envs[index], self._own, index * self._width
        rows = slice(first, first + self._width)
        self._playing[rows] = False
        for seat, status, observation, reward, info in turns:
            row, status = first + seat, TRUNCATED if is_cut and status == RUNNING else status
            self._status[row] = status
            plays = self._playing[row] = status in (RUNNING, RESET) and not is_cut
            if not plays and status != RESET:
                self._final_infos.append(numbers_in(info))
            try:
                self._reward[row] = reading.read_number(reward, "reward", row)
                if observation is not None:
                    reading.write_observation(spaces, observation, self._leaves, row)
                if observation is not None and spaces.mask_source:
                    mask = reading.find_mask(spaces, env, observation, info)
                    reading.write_mask(spaces, mask, self._inputs, row, final=not plays)
            except reading.BadValue as error:
                raise reading.BadValue(f"for {spaces.agents[seat]}, {error}") from None
        if self._state and any(turn.status != TERMINATED for turn in turns):
            state = {GLOBAL_STATE: env.get_wrapper_attr("state")()}
            for leaf in self._state:
                values = reading.reshaped(leaf.pick(state), leaf)
                reading.check_dtype(values, leaf)
                self._leaves[leaf.name][rows] = values

    def take(self) -> Steps:
        reward, status, infos = self._reward.copy(), self._status.copy(), self._final_infos
        self._reward[:], self._status[:], self._final_infos = 0, RESET, []
        return Steps(self._inputs, reward, status, infos, self._playing)
