"""Every place where a run's scalars go."""

import contextlib
from collections.abc import Mapping

from tfrl.config.settings import Config
from tfrl.runs.folder import RunFolder
from tfrl.runs.metrics_table import MetricsTable
from tfrl.runs.mlflow_tracker import MLflowTracker
from tfrl.runs.summary_writer import SummaryWriter
from tfrl.types import State


class Logs:
    """What was logged after the `checkpoint` is cut, wherever it can be."""

    def __init__(
        self, config: Config, folder: RunFolder, checkpoint: State | None, key: str
    ) -> None:
        self._table = MetricsTable(folder.metrics_file, checkpoint["steps"] if checkpoint else -1)
        kept = checkpoint["tensorboard"] if checkpoint else {}
        self.tensorboard = SummaryWriter(folder.tensorboard, kept)
        if not checkpoint or checkpoint["config"] != config.model_dump():
            self.tensorboard.config(config, checkpoint["steps"] if checkpoint else 0)
        self._trackers = [MLflowTracker(config, folder.path, key) for _ in config.run.trackers]

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        self.tensorboard.scalars(values, step)
        self._table.scalars(values, step)
        for tracker in self._trackers:
            tracker.scalars(values, step)

    def finish(self) -> None:
        for tracker in self._trackers:
            tracker.is_finished = True

    def close(self) -> None:
        with contextlib.closing(self.tensorboard):
            for tracker in self._trackers:
                tracker.close()
