"""Copying a run's settings and scalars to MLflow, on a thread, so that training never waits."""

import collections
import fcntl
import logging
import os
import re
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfrl.config.loading import dotted
from tfrl.config.settings import Config

log = logging.getLogger("tfrl")

_SECONDS_BETWEEN_TRIES = 2.0
_CLOSE_SECONDS = 30.0
_MOST_IN_A_BATCH = 1000
_MOST_WAITING = 1_000_000


class MLflowTracker:
    """MLflow's own variables say where the store is. `key` finds the run there on a resume."""

    def __init__(self, config: Config, folder: Path, key: str) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")  # they are made here
        self._config, self._folder, self._key = config, folder, key
        self._waiting: collections.deque[tuple[str, float, int, int]] = collections.deque()
        self._run: tuple[Any, str] | None = None
        self._closing, self._has_failed = threading.Event(), False
        self.is_finished = False
        self._thread = threading.Thread(target=self._work, name="tfrl-mlflow", daemon=True)
        self._thread.start()

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        if len(self._waiting) < _MOST_WAITING:
            now = round(1000 * time.time())
            self._waiting.extend((_allowed(name), x, now, step) for name, x in values.items())

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CLOSE_SECONDS)
        if self._waiting:
            log.warning(f"MLflow lacks {len(self._waiting):,} values. metrics.csv has them all.")

    def _work(self) -> None:
        while True:
            is_last_try = self._closing.is_set()
            try:
                self._send(is_last_try)
            except Exception as error:
                if not self._has_failed:
                    reason = " ".join(str(error).split())[:300]
                    log.warning(
                        f"MLflow failed, and will be tried again as training continues: {reason}"
                    )
                self._has_failed = True
            if is_last_try:
                return
            self._closing.wait(_SECONDS_BETWEEN_TRIES)

    def _send(self, is_last: bool) -> None:
        from mlflow.entities import Metric

        client, run = self._run = self._run or self._open()
        while count := min(len(self._waiting), _MOST_IN_A_BATCH):
            client.log_batch(run, [Metric(*self._waiting[index]) for index in range(count)])
            for _ in range(count):
                self._waiting.popleft()
        if is_last:
            client.set_terminated(run, "FINISHED" if self.is_finished else "KILLED")

    def _open(self) -> tuple[Any, str]:
        from mlflow import MlflowClient
        from mlflow.entities import Param

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "tfrl")
        with Path(__file__).open() as lock:  # or runs that start together each make a new store
            fcntl.flock(lock, fcntl.LOCK_EX)
            client = MlflowClient()
            found = client.get_experiment_by_name(name)
            experiment = found.experiment_id if found else client.create_experiment(name)
        tags = {"tfrl_key": self._key, "tfrl_folder": str(self._folder.resolve())}
        earlier = client.search_runs([experiment], f"tags.tfrl_key = '{self._key}'")
        [run, *_] = earlier or [client.create_run(experiment, None, tags, str(self._folder))]
        client.update_run(run.info.run_id, "RUNNING")
        if not run.data.params:
            settings = dotted(self._config.model_dump()).items()
            client.log_batch(run.info.run_id, params=[Param(k, str(x)) for k, x in settings])
        return client, run.info.run_id


def _allowed(name: str) -> str:
    """MLflow refuses a whole batch for one name that would make an odd path."""
    parts = (re.sub(r"[^\w.\- ]|^\.+|^$", "_", part) for part in name.split("/"))
    return "/".join(parts)[:250].rstrip("/")
