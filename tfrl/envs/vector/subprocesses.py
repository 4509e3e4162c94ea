"""A group of envs shared among worker processes, with timeouts and restarts."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.envs.calls import EnvCall
from tfrl.envs.factory import EnvFactory
from tfrl.envs.steps import Steps
from tfrl.envs.vector import remote
from tfrl.envs.vector.shared_arrays import SharedArrays, WorkersGroup, nameless_file
from tfrl.envs.vector.sync import GroupSpec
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
        self._calls: list[EnvCall] = []  # for a worker that starts late
        self._spec, self._file, self.agents = spec, nameless_file(), spec.spaces.agents
        self._arrays = SharedArrays.over(self._file.fileno(), spec)
        self._shares = []
        count = self.count = len(spec.seeds)
        for indices in np.array_split(range(count), min(workers, count)):
            rows = slice(int(indices[0]), int(indices[-1]) + 1)
            own = dataclasses.replace(
                spec, seeds=spec.seeds[rows], first_index=spec.first_index + rows.start
            )
            self._shares.append(_Share(rows, own, self._start(rows, own)))

    def step(self, actions: Arrays, active: np.ndarray | None = None) -> Steps:
        for name, array in self._arrays.actions.items():
            array[:] = actions[name]
        self._arrays.active[:] = True if active is None else active
        return self._ask_all("step")

    def restart(self, seeds: Sequence[int]) -> Steps:
        """As `SyncGroup.restart`, for a group with one worker."""
        return self._ask_all("restart", seeds)

    def state(self) -> list[State]:
        states: list[State] = []
        for share in self._shares:
            asked = share.worker
            asked.ask("state")
            own = self._answer(share, ("state",))
            states += own if share.worker is asked else [{}] * len(own)  # lost with it
        return states

    def restore(self, states: list[State], calls: Sequence[EnvCall] = ()) -> bool:
        self._calls = list(calls)
        for share in self._shares:
            share.worker.ask("restore", states[share.rows], calls)
        exact = []
        for share in self._shares:
            steps = sum(state.get("length", 0) + 2 for state in states[share.rows])
            exact.append(share.worker.answer(min(self._settings.step_timeout * steps, 86_400)))
        return all(exact)

    def call(self, call: EnvCall) -> list[Any]:
        for share in self._shares:
            share.worker.ask("call", call)
        answers = [self._answer(share, ("call", call)) for share in self._shares]
        if failures := [answer for answer in answers if isinstance(answer, Exception)]:
            raise failures[0]
        self._calls.append(call)
        return [result for answer in answers for result in answer]

    def close(self) -> None:
        self._closed = True
        remote.end([share.worker for share in self._shares])
        self._file.close()

    def _ask_all(self, *request: Any) -> Steps:
        for share in self._shares:
            share.worker.ask(*request)
        infos = [info for share in self._shares for info in self._answer(share, request) or ()]
        *_, inputs, reward, status, playing = self._arrays
        return Steps(inputs, reward, status, infos, playing if self._spec.spaces.agents else None)

    def _start(self, rows: slice, spec: GroupSpec) -> remote.Worker:
        last = spec.first_index + len(spec.seeds) - 1
        envs = spec.noun.lower() + (
            f"s {spec.first_index} to {last}" if len(spec.seeds) > 1 else f" {last}"
        )
        file = self._file.fileno()
        build = functools.partial(
            WorkersGroup, self._factory, file, self._spec, rows, spec, self._calls
        )
        return remote.Worker(f"The worker with {envs} of {spec.name}", build, spec.seeds[0], file)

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
            share.worker = self._start(share.rows, share.spec)
            share.worker.ask(*request)
