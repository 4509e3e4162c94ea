"""Training several runs side by side, each in a process of its own, so that it fails alone."""

import contextlib
import dataclasses
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import IO, cast

import cloudpickle

from tfrl.config.settings import Config
from tfrl.config.versions import versioned
from tfrl.errors import InputError
from tfrl.experiments import job as program
from tfrl.experiments.display import JobsDisplay
from tfrl.planning.defaults import given_keys
from tfrl.planning.plan import Plan
from tfrl.runs.folder import RunFolder
from tfrl.runs.metrics_table import Row, read_rows
from tfrl.runtime import core_count
from tfrl.training.signals import Stopped, deferred_signals

log = logging.getLogger("tfrl")

_POLL_SECONDS = 0.2
_SECONDS_TO_STOP = 120
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclasses.dataclass(eq=False)
class Job:
    name: str
    folder: RunFolder
    config: Config
    is_hopeless: Callable[[list[Row]], bool] = lambda rows: False  # asked as its metrics grow
    tells_notices: bool = True
    is_pruned: bool = False
    error: str | None = None


def check_jobs(plan: Plan) -> None:
    if not (plan.factory.can_be_sent and plan.eval_factory.can_be_sent):
        raise InputError(
            "The env holds something that cannot be sent to another process. Name it, and any "
            "wrapper, as module:callable."
        )
    if plan.config.algorithm.name.startswith("__main__:"):
        raise InputError("Each run is another process, so define the algorithm in a module.")


def run_jobs(
    plan: Plan, jobs: Iterator[Job], total: int, at_once: int, when_done: Callable[[Job], None]
) -> None:
    """A job is taken only when there is room for it, so it may depend on those that are done."""
    at_once = min(at_once, total)
    running: list[_Process] = []
    with deferred_signals() as stop, contextlib.closing(JobsDisplay(total)) as display:
        try:
            while True:
                while len(running) < at_once and (job := next(jobs, None)):
                    running.append(_Process(job, plan, max(core_count() // at_once, 1)))
                    display.add(job.name, total_steps(plan, job))
                if not running:
                    return
                time.sleep(_POLL_SECONDS)
                stop.check()
                for process in list(running):
                    has_ended = process.has_ended()
                    if rows := process.new_rows():
                        display.show(process.job.name, rows)
                        if process.job.is_hopeless(rows) and not has_ended:
                            process.job.is_pruned = True
                            process.stop()
                    if has_ended:
                        running.remove(process)
                        display.remove(process.job.name)
                        when_done(process.job)
        except Stopped:
            log.warning("Saving and stopping. The same command continues, with --resume for train.")
            raise stop.as_exit() from None
        finally:
            for process in running:
                process.stop()
            while not all(process.has_ended() for process in running):
                time.sleep(_POLL_SECONDS)


class _Process:
    def __init__(self, job: Job, plan: Plan, cores: int) -> None:
        self.job, self._size, self._last_error = job, 0, ""
        self._kill_at: float | None = None  # once it has been asked to stop
        factories = [plan.factory, *([plan.eval_factory] if job.config.eval_env.id else [])]
        config = versioned(job.config.model_dump(exclude_unset=True))
        work = cloudpickle.dumps((config, factories, job.folder.path))
        self._process = subprocess.Popen(
            [sys.executable, "-m", program.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=dict.fromkeys(_THREAD_VARIABLES, str(cores)) | os.environ,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._reader = threading.Thread(
            target=self._relay, args=[self._process.stdout], daemon=True
        )
        self._reader.start()
        with contextlib.suppress(BrokenPipeError):  # `has_ended` reports a job that is gone
            pickle.dump((sys.path, cores, work), self._input)
            self._input.flush()

    def new_rows(self) -> list[Row]:
        """All of its metrics, if they have grown."""
        with contextlib.suppress(OSError, ValueError):
            before, self._size = self._size, self.job.folder.metrics_file.stat().st_size
            if self._size != before and not self._kill_at:
                return read_rows(self.job.folder.metrics_file)
        return []

    def stop(self) -> None:
        """It saves a checkpoint first."""
        self._kill_at = self._kill_at or time.monotonic() + _SECONDS_TO_STOP
        self._process.terminate()

    def has_ended(self) -> bool:
        if (status := self._process.poll()) is None:
            if self._kill_at and time.monotonic() > self._kill_at:
                os.killpg(self._process.pid, signal.SIGKILL)
            return False
        self._reader.join(1)  # a process that the env started may hold the pipe open
        with contextlib.suppress(BrokenPipeError):
            self._input.close()
        if status < 0:
            self.job.error = f"It was killed by signal {-status}."
        elif status:
            self.job.error = self._last_error or f"It exited with status {status}."
        return True

    def _relay(self, output: IO[bytes]) -> None:
        with output:
            for line in (raw.decode(errors="replace").rstrip() for raw in output):
                if line.startswith(program.ERROR):
                    self._last_error = line.removeprefix(program.ERROR)
                is_notice = re.match(r"Step [\d,]+: ", line)
                if line and not self._kill_at and (self.job.tells_notices or not is_notice):
                    log.warning(f"{self.job.name}: {line}")


def total_steps(plan: Plan, job: Job) -> int:
    """A default may depend on the data."""
    return given_keys(job.config).get("run.steps", plan.config.run.steps)
