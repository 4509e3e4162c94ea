"""The program that trains one run of several. Its parent sends the work to its standard input."""

import gc
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

import gymnasium as gym

from tfrl import runtime
from tfrl.config.loading import load_config
from tfrl.envs.factory import Callables, EnvFactory
from tfrl.errors import EnvCrash, InputError, RunError
from tfrl.training import launch
from tfrl.training.request import Request

ERROR = "Error: "  # it starts the last message of a job that fails


def train(config: dict[str, Any], factories: list[EnvFactory], out: Path) -> None:
    for spec in (factory.spec for factory in factories if factory.spec):
        gym.registry.setdefault(spec.id, spec)  # the parent's program may have registered it
    callables = Callables(*(factory.make for factory in factories))
    request = Request(load_config(config), callables, out.name, chosen=set())  # the parent compares
    launch.start(request, out, [], number_if_taken=False, or_resume=True)


def main() -> None:
    sys.path[:], cores, work = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_when_orphaned, daemon=True).start()
    runtime.is_command_line = True
    runtime.ask_for_quiet()
    runtime.keep_to_cores(cores)
    log = logging.getLogger("tfrl")
    log.addHandler(logging.StreamHandler())
    log.propagate = False
    try:
        train(*pickle.loads(work))
    except Exception as error:
        is_known = isinstance(error, InputError | RunError)
        if isinstance(error, EnvCrash) or not is_known:
            traceback.print_exception(error.__cause__ or error)
        sys.exit(f"{ERROR}{error if is_known else repr(error)}")
    gc.freeze()


def _exit_when_orphaned() -> None:
    """At once, so that the run's lock is free when the parent's command is given again."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)  # with whatever its envs started


if __name__ == "__main__":
    main()
