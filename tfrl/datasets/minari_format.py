"""Reading and writing Minari datasets. Nothing is downloaded, and no env of theirs is made."""

import bisect
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import minari
import numpy as np
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from tfrl.datasets.dataset import Episode
from tfrl.errors import InputError
from tfrl.leaves import MASK
from tfrl.spaces import MaskSource, Spaces, nest
from tfrl.types import Arrays


class MinariSource:
    """A dataset's folder, as a `Source`."""

    has_steps = False

    def __init__(self, folder: Path) -> None:
        self._folder, self._lengths = folder, list[int]()
        with self._explained():
            # Without these, Minari would run the code that the dataset names, to learn them.
            described = MinariStorage.read_raw_metadata(folder / "data")
            if missing := {"observation_space", "action_space"} - described.keys():
                raise ValueError(f"its metadata have no {min(missing)}")
            self._dataset = dataset = minari.MinariDataset(folder / "data")
            self.rows = int(dataset.total_steps + dataset.total_episodes)
            self._spaces = Spaces(dataset.observation_space, dataset.action_space)

    def spaces(self) -> Spaces:
        plain, source = self._spaces, None
        with self._explained():
            for episode in itertools.islice(self._dataset, bool(plain.mask_parts)):
                source = _mask_of(episode)[0]
        return Spaces(plain.observation_space, plain.action_space, source)

    def blocks(self, spaces: Spaces, masked: bool) -> Iterator[tuple[list[str], Arrays]]:
        own = self.spaces()
        if difference := own.difference(spaces, "in the data", masks=False):
            raise InputError(f"{self._folder} does not fit: {difference}.")
        with self._explained():
            for episode in self._dataset:
                block = self._block(episode, spaces, masked and bool(own.mask_source))
                self._lengths.append(len(block["episode"]))
                yield [str(episode.id)], block

    def cell(self, row: int, field: str, entry: int) -> str:
        starts = [0, *itertools.accumulate(self._lengths)]
        index = bisect.bisect_right(starts, row) - 1
        step, spaces = row - starts[index], self.spaces()
        value = self._block(self._dataset[index], spaces, bool(spaces.mask_source))[field]
        place = f"entry {entry} of '{field}' at step {step:,} of episode {index:,}"
        return f"In {self._folder}, {place} is {value[step, entry]:g}"

    def _block(self, episode: Any, spaces: Spaces, masked: bool) -> Arrays:
        count = len(episode.rewards) + 1
        steps = {leaf.name: leaf.pick(episode.actions) for leaf in spaces.actions}
        steps |= {"reward": episode.rewards, "terminated": episode.terminations}
        if masked:
            steps[MASK] = _mask_of(episode)[1]
        block = {
            x.name: np.reshape(x.pick(episode.observations), (count, x.size))
            for x in spaces.observations
        }
        for name, values in steps.items():
            values = np.reshape(values, (len(values), -1))
            block[name] = np.full((count, values.shape[1]), np.nan)
            block[name][: len(values)] = values
        return block | {"episode": np.zeros((count, 1), int)}

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # damage surfaces as errors of many types
            raise InputError(f"Minari cannot read {self._folder}: {error!r}.") from error


def _mask_of(episode: Any) -> tuple[MaskSource | None, Any]:
    places: dict[MaskSource, Any] = {"observation": episode.observations, "info": episode.infos}
    for source, values in places.items():
        if isinstance(values, dict) and MASK in values:
            mask = values[MASK]
            return source, np.hstack(mask) if isinstance(mask, tuple) else mask
    return None, None


def write_minari(
    folder: Path, episodes: Sequence[Episode], spaces: Spaces, spec: EnvSpec | None
) -> None:
    """The folder's name is the dataset's id. Masks go into the infos."""
    try:
        spec = spec if spec and spec.to_json() else None
    except (TypeError, ValueError):  # it holds code, so Minari could not make the env again
        spec = None
    folder.mkdir()
    both = spaces.observation_space, spaces.action_space
    storage = MinariStorage.new(folder / "data", *both, spec, jpeg_encoding=False)
    storage.update_metadata({"dataset_id": folder.name, "minari_version": minari.__version__})
    storage.update_episodes(_buffer(episode, spaces) for episode in episodes)


def _buffer(episode: Episode, spaces: Spaces) -> EpisodeBuffer:
    is_last = np.arange(len(episode.rewards))[::-1] == 0
    observed = (episode.inputs[leaf.name] for leaf in spaces.observations)
    return EpisodeBuffer(
        seed=episode.seed,
        observations=nest(spaces.observation_space, observed),
        actions=spaces.nest_actions(episode.actions),
        rewards=list(episode.rewards),
        terminations=list(is_last & episode.terminated),
        truncations=list(is_last & (not episode.terminated)),
        infos={MASK: episode.inputs[MASK]} if MASK in episode.inputs else {},
    )
