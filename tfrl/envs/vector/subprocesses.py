"""A group of envs shared among worker processes, with timeouts and restarts."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.envs.factory import EnvFactory
from tfrl.envs.steps import Steps
from tfrl.envs.vector import remote
from tfrl.envs.vector.sync import GroupSpec, SyncGroup
from tfrl.errors import RunError
from tfrl.types import Arrays, State

log = logging.getLogger("tfrl")


@dataclasses.dataclass
class _Share:
    """The envs of one worker."""

    rows: slice
    spec: GroupSpec
    worker: remote.Worker


class SubprocessGroup:
    def __init__(self, factory: EnvFactory, spec: GroupSpec, workers: int) -> None:
        self._factory = factory
        self._settings = factory.settings
        self._restarts = 0
        self._closed = False
        self._shares = []
        count = self.count = len(spec.seeds)
        for indices in np.array_split(range(count), min(workers, count)):
            rows = slice(int(indices[0]), int(indices[-1]) + 1)
            own = dataclasses.replace(
                spec, seeds=spec.seeds[rows], first_index=spec.first_index + rows.start
            )
            self._shares.append(_Share(rows, own, self._start(own)))

    def step(self, actions: Arrays, active: np.ndarray | None = None) -> Steps:
        requests = []
        for share in self._shares:
            own_actions = {name: array[share.rows] for name, array in actions.items()}
            requests.append(("step", own_actions, None if active is None else active[share.rows]))
            share.worker.ask(*requests[-1])
        parts = list(map(self._answer, self._shares, requests))
        return Steps(
            {name: np.concatenate([p.inputs[name] for p in parts]) for name in parts[0].inputs},
            np.concatenate([part.reward for part in parts]),
            np.concatenate([part.status for part in parts]),
            [info for part in parts for info in part.final_infos],
        )

    def restart(self, seeds: Sequence[int]) -> Steps:
        """As `SyncGroup.restart`, for a group with one worker."""
        [share] = self._shares
        share.worker.ask("restart", seeds)
        return self._answer(share, ("restart", seeds))

    def state(self) -> list[State]:
        states: list[State] = []
        for share in self._shares:
            asked = share.worker
            asked.ask("state")
            own = self._answer(share, ("state",))
            states += own if share.worker is asked else [{}] * len(own)  # lost with it
        return states

    def restore(self, states: list[State]) -> bool:
        for share in self._shares:
            share.worker.ask("restore", states[share.rows])
        exact = []
        for share in self._shares:
            steps = sum(state.get("length", 0) + 2 for state in states[share.rows])
            exact.append(share.worker.answer(min(self._settings.step_timeout * steps, 86_400)))
        return all(exact)

    def close(self) -> None:
        self._closed = True
        remote.end([share.worker for share in self._shares])

    def _start(self, spec: GroupSpec) -> remote.Worker:
        last = spec.first_index + len(spec.seeds) - 1
        envs = spec.noun.lower() + (
            f"s {spec.first_index} to {last}" if spec.seeds[1:] else f" {last}"
        )
        build = functools.partial(SyncGroup.make, self._factory, spec)
        return remote.Worker(f"The worker with {envs} of {spec.name}", build, spec.seeds[0])

    def _answer(self, share: _Share, request: tuple[Any, ...]) -> Any:
        """If the worker is lost, a new one answers, with new episodes."""
        while True:
            try:
                return share.worker.answer(self._settings.step_timeout)
            except remote.WorkerLost as loss:
                remote.end([share.worker])
                if self._closed:
                    raise
                if self._restarts == (most := self._settings.max_restarts):
                    left = f"No restarts are left (env.max_restarts is {most})."
                    raise RunError(f"{loss}\n{left}") from None
                self._restarts += 1
                log.warning("%s\nRestarting it (%d of %d).", loss, self._restarts, most)
            seeds = np.random.SeedSequence(share.spec.seeds).generate_state(len(share.spec.seeds))
            share.spec = dataclasses.replace(share.spec, seeds=seeds.tolist())
            share.worker = self._start(share.spec)
            share.worker.ask(*request)
