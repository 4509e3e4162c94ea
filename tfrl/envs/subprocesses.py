"""A group of envs shared among worker processes, with timeouts and restarts."""

import contextlib
import dataclasses
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from typing import Any

import cloudpickle
import numpy as np

from tfrl.envs import worker
from tfrl.envs.factory import EnvFactory
from tfrl.envs.local import GroupSpec
from tfrl.envs.spaces import Arrays
from tfrl.envs.steps import State, Steps
from tfrl.errors import RunError

log = logging.getLogger("tfrl")

_START_SECONDS = 120.0
_CLOSE_SECONDS = 2.0


class _WorkerLost(RunError):
    pass


class _Worker:
    """One process. It is a fresh interpreter: a fork hangs once TensorFlow has started."""

    def __init__(self, factory: EnvFactory, spec: GroupSpec, rows: slice) -> None:
        self.spec, self.rows = spec, rows
        last = spec.first_index + len(spec.seeds) - 1
        envs = f"env {last}" if len(spec.seeds) == 1 else f"envs {spec.first_index} to {last}"
        self._name = f"The worker with {envs} of {spec.name}"
        self._starting = True
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", worker.__name__, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard error, since standard output is for results
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the trainer, which needs the workers for its last checkpoint.
                start_new_session=True,
            )
        self.send(sys.path)
        self.send(cloudpickle.dumps((factory, spec)))

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a worker that is gone
            self._connection.send(message)

    def receive(self, timeout: float) -> Any:
        if self._starting:
            self._starting = False
            self.receive(timeout + _START_SECONDS)
        try:
            if not self._connection.poll(timeout):
                raise _WorkerLost(f"{self._name} timed out after {timeout:g} s (env.step_timeout).")
            outcome, result = self._connection.recv()
        except (EOFError, OSError):
            self.end(time.monotonic() + _CLOSE_SECONDS)
            raise _WorkerLost(
                f"{self._name} exited with status {self._process.returncode}."
            ) from None
        if outcome != worker.DONE:
            raise (RunError if outcome == worker.REFUSED else _WorkerLost)(result)
        return result

    def hang_up(self) -> None:
        self._connection.close()

    def end(self, deadline: float) -> None:
        """Give the envs until the deadline to close, then kill the worker and all it started."""
        self.hang_up()
        if self._process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(max(deadline - time.monotonic(), 0))
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class SubprocessGroup:
    def __init__(self, factory: EnvFactory, spec: GroupSpec) -> None:
        self._factory = factory
        self._settings = factory.settings
        self._restarts = 0
        self._closed = False
        self._workers = []
        count = len(spec.seeds)
        for share in np.array_split(range(count), min(self._settings.workers, count)):
            rows = slice(int(share[0]), int(share[-1]) + 1)
            part = dataclasses.replace(
                spec, seeds=spec.seeds[rows], first_index=spec.first_index + rows.start
            )
            self._workers.append(_Worker(factory, part, rows))

    def step(self, actions: Arrays, active: np.ndarray | None = None) -> Steps:
        requests = []
        for one in self._workers:
            own_actions = {name: array[one.rows] for name, array in actions.items()}
            requests.append(("step", (own_actions, None if active is None else active[one.rows])))
            one.send(requests[-1])
        parts = [self._reply(index, request) for index, request in enumerate(requests)]
        return Steps(
            {name: np.concatenate([p.inputs[name] for p in parts]) for name in parts[0].inputs},
            np.concatenate([part.reward for part in parts]),
            np.concatenate([part.status for part in parts]),
            [info for part in parts for info in part.final_infos],
        )

    def state(self) -> list[State]:
        states: list[State] = []
        for index, one in enumerate(self._workers):
            one.send(("state", ()))
            own = self._reply(index, ("state", ()))
            states += own if self._workers[index] is one else [{}] * len(own)  # lost with it
        return states

    def restore(self, states: list[State]) -> bool:
        for one in self._workers:
            one.send(("restore", (states[one.rows],)))
        exact = []
        for one in self._workers:
            steps = sum(state.get("length", 0) + 2 for state in states[one.rows])
            exact.append(one.receive(min(self._settings.step_timeout * steps, 86_400)))
        return all(exact)

    def close(self) -> None:
        self._closed = True
        for one in self._workers:
            one.hang_up()
        deadline = time.monotonic() + _CLOSE_SECONDS
        for one in self._workers:
            one.end(deadline)

    def _reply(self, index: int, request: Any) -> Any:
        """A worker's reply. If the worker is lost, a new one answers with new episodes."""
        while True:
            try:
                return self._workers[index].receive(self._settings.step_timeout)
            except _WorkerLost as loss:
                self._restart(index, loss)
                self._workers[index].send(request)

    def _restart(self, index: int, loss: _WorkerLost) -> None:
        lost, allowed = self._workers[index], self._settings.max_restarts
        lost.end(time.monotonic() + _CLOSE_SECONDS)
        if self._restarts >= allowed or self._closed:
            raise RunError(f"{loss}\nNo restarts are left (env.max_restarts is {allowed}).")
        self._restarts += 1
        log.warning("%s\nRestarting it (%d of %d).", loss, self._restarts, allowed)
        seeds = np.random.SeedSequence(lost.spec.seeds).generate_state(len(lost.spec.seeds))
        spec = dataclasses.replace(lost.spec, seeds=seeds.tolist())
        self._workers[index] = _Worker(self._factory, spec, lost.rows)
