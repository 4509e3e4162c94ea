"""`tfrl record`: keeping the episodes that a policy plays, and writing them."""

import contextlib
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
from tfrl.errors import InputError, RunError, import_extra
from tfrl.leaves import MASK, Leaf
from tfrl.spaces import Spaces
from tfrl.types import Arrays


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
            spaces = self._spaces = Spaces(spaces.observation_space, spaces.action_space)
        size = sum(leaf.size for leaf in (*spaces.inputs, *spaces.actions)) + 4
        if self._is_table and size > MOST_COLUMNS:
            raise InputError(
                f"A step has {size:,} numbers, and a table's limit is {MOST_COLUMNS:,}. For a "
                "Minari dataset, give --to a folder's name, such as rule-v0."
            )
        return _Recorder(env, spaces, self._episodes)

    def write(self) -> None:
        episodes = [log.episode() for log in sorted(self._episodes, key=lambda log: log.seed)]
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
                yield Path(folder) / self._path.name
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
    def __init__(self, env: gym.Env, spaces: Spaces, episodes: list[_Log]) -> None:
        super().__init__(env)
        self._spaces, self._episodes = spaces, episodes

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed)
        self._log = _Log(seed or 0)
        self._episodes.append(self._log)
        self._observe(observation, info, final=False)
        return observation, info

    def step(self, action: Any) -> Any:
        self._log.actions.append(_copied(self._spaces.actions, action))
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        self._log.rewards.append(reading.read_number(reward, "reward", 0))
        self._log.terminated = bool(terminated)
        self._observe(observation, info, final=terminated or truncated)
        return result

    def _observe(self, observation: Any, info: dict[str, Any], final: bool) -> None:
        inputs = _copied(self._spaces.observations, observation)
        if self._spaces.mask_source:
            out = {MASK: np.ones((1, sum(self._spaces.mask_parts)), bool)}
            mask = reading.find_mask(self._spaces, self.env, observation, info)
            reading.write_mask(self._spaces, mask, out, 0, final=final)
            inputs[MASK] = out[MASK][0]
        self._log.inputs.append(inputs)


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
