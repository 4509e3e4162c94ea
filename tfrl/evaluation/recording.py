"""`tfrl record`: keeping the episodes that a policy plays, and writing them."""

import contextlib
import dataclasses
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.datasets import formats
from tfrl.datasets.columns import MOST_COLUMNS
from tfrl.datasets.dataset import Episode
from tfrl.envs import reading
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED
from tfrl.envs.teams import Turn, turns_in
from tfrl.errors import InputError, RunError, import_extra
from tfrl.leaves import MASK, Leaf
from tfrl.spaces import Spaces
from tfrl.types import Arrays

log = logging.getLogger("tfrl")


class Recording:
    """`watch` each env that is played, and then `write`."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_table = path, bool(formats.table_format(path))
        self._episodes: list[_Log] = []
        if path.exists():
            raise InputError(f"{path} exists already. Remove it, or record to another path.")
        if not self._is_table and path.suffix[1:].isalpha():
            raise InputError(
                f"Cannot write {path}: a table's name ends in {', '.join(formats.TABLES)}, and a "
                "Minari dataset's is a folder's, such as rule-v0."
            )
        module = "tfrl.datasets.tables" if self._is_table else "tfrl.datasets.minari_format"
        self._writer = import_extra(module, "data", "tfrl record")
        with self._staged(InputError):  # now, and not after all the episodes
            pass

    def watch(self, env: gym.Env, spaces: Spaces) -> gym.Env:
        self._spaces, self._spec = spaces, env.spec
        if not self._is_table and spaces.mask_source == "observation":
            spaces = self._spaces = dataclasses.replace(spaces, mask_source=None)
        size = sum(leaf.size for leaf in (*spaces.inputs, *spaces.actions)) + 4
        if self._is_table and size > MOST_COLUMNS:
            raise InputError(
                f"A step has {size:,} numbers, and a table's limit is {MOST_COLUMNS:,}. For a "
                "Minari dataset, give --to a folder's name, such as rule-v0."
            )
        return _Recorder(env, spaces, self._episodes)

    def write(self) -> None:
        logs = sorted(self._episodes, key=lambda one: one.seed)
        episodes = [one.episode() for one in logs if one.rewards]
        for leaf in self._spaces.actions:
            taken = np.concatenate([episode.actions[leaf.name] for episode in episodes])
            if ((taken < leaf.low) | (taken > leaf.high)).any():
                log.warning(
                    f"'{leaf.name}' left its space, so --data will refuse these logs. Clip it."
                )
        with self._staged(RunError) as staged:
            if self._is_table:
                self._writer.write_table(staged, episodes)
            else:
                self._writer.write_minari(staged, episodes, self._spaces, self._spec)
            staged.rename(self._path)

    @contextlib.contextmanager
    def _staged(self, failure: type[Exception]) -> Iterator[Path]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=self._path.parent) as folder:
                yield Path(folder).absolute() / self._path.name
        except OSError as error:
            raise failure(f"Cannot write {self._path}: {error.strerror or error}.") from error


class _Log:
    def __init__(self, seed: int) -> None:
        self.seed, self.terminated = seed, False
        self.inputs: list[Arrays] = []
        self.actions: list[Arrays] = []
        self.rewards: list[float] = []

    def episode(self) -> Episode:
        inputs, actions = (
            {name: np.stack([row[name] for row in rows]) for name in rows[0]}
            for rows in (self.inputs, self.actions)
        )
        return Episode(self.seed, inputs, actions, np.array(self.rewards), self.terminated)


class _Recorder(gym.Wrapper):
    """With several agents, each one's play from joining to leaving is an episode."""

    def __init__(self, env: gym.Env, spaces: Spaces, episodes: list[_Log]) -> None:
        super().__init__(env)
        self._spaces, self._episodes, self._logs = spaces, episodes, dict[int, _Log]()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._seed, self._logs = seed or 0, {}
        observation, info = self.env.reset(seed=seed)
        for turn in turns_in(self._spaces, observation, RESET, 0.0, info):
            self._add(turn)
        return observation, info

    def step(self, action: Any) -> Any:
        chosen = action if self._spaces.agents else [action]
        actions = {seat: _copied(self._spaces.actions, chosen[seat]) for seat in self._logs}
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        status = TERMINATED if terminated else TRUNCATED if truncated else RUNNING
        for turn in turns_in(self._spaces, observation, status, reward, info):
            self._add(turn, actions.get(turn.seat, {}), is_cut=truncated)
        return result

    def _add(self, turn: Turn, action: Arrays | None = None, is_cut: bool = False) -> None:
        is_last, spaces = turn.status in (TERMINATED, TRUNCATED), self._spaces
        if turn.status == RESET:
            self._logs[turn.seat] = _Log(self._seed)
            self._episodes.append(self._logs[turn.seat])
        own = self._logs.pop(turn.seat) if is_last else self._logs[turn.seat]
        if action and turn.status != RESET:
            own.actions.append(action)
            own.rewards.append(reading.read_number(turn.reward, "reward", 0))
            own.terminated = turn.status == TERMINATED
        if turn.observation is None:
            own.inputs.append(own.inputs[-1])
            return
        own.inputs.append(_copied(spaces.observations, turn.observation))
        if spaces.mask_source:
            out = {MASK: np.ones((1, sum(spaces.mask_parts)), bool)}
            mask = reading.find_mask(spaces, self.env, turn.observation, turn.info)
            reading.write_mask(spaces, mask, out, 0, final=is_last or is_cut)
            own.inputs[-1][MASK] = out[MASK][0]


def _copied(leaves: list[Leaf], value: Any) -> Arrays:
    """An env may reuse its buffers."""
    copies = {}
    for leaf in leaves:
        try:
            array = reading.reshaped(leaf.pick(value), leaf)
        except (KeyError, IndexError, TypeError) as error:
            raise reading.BadValue(f"'{leaf.name}' does not fit its space ({error!r})") from error
        reading.check_dtype(array, leaf)
        copies[leaf.name] = array.astype(leaf.dtype)
    return copies
