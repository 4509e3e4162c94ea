"""The folder that holds one run."""

import contextlib
import dataclasses
import fcntl
import itertools
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tfrl.config import yaml_text
from tfrl.config.loading import load_config
from tfrl.config.settings import Config
from tfrl.config.versions import versioned
from tfrl.errors import InputError, RunError
from tfrl.runs.checkpoints import Checkpoints
from tfrl.runs.files import replacing

log = logging.getLogger("tfrl")


@dataclasses.dataclass(frozen=True)
class Run:
    """What training returns: where the run is, and its `summary.json`."""

    path: Path
    summary: dict[str, Any]


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._given = Path(path).expanduser()
        root = self._root = self._given.absolute()
        self.config_file = root / "config.yaml"
        self.tensorboard = root / "tensorboard"
        self.saved_model = root / "saved_model"
        self.metrics_file = root / "metrics.csv"
        self._summary_file = root / "summary.json"
        self._checkpoint_folder = root / "checkpoints"
        self.checkpoints = Checkpoints(self._checkpoint_folder)
        self._lock_file = root / ".lock"
        self._lock: os.stat_result | None = None

    @classmethod
    def existing(cls, path: str | os.PathLike[str]) -> "RunFolder":
        folder = cls(path)
        if not folder.holds_run:
            if folder.seed_runs():
                raise InputError(
                    f"{folder.path} is a folder of seeds. Name one run, such as "
                    f"{folder.seed_runs()[0].path}, or continue them all with tfrl train --seeds "
                    "--resume."
                )
            problem = "has no config.yaml and checkpoints" if folder.path.exists() else "is missing"
            raise InputError(f"There is no run at {folder.path}: the folder {problem}.")
        return folder

    @classmethod
    def unused(cls, path: Path) -> "RunFolder":
        """Claim `path` or, if it exists, the first free one of `path-2`, `path-3` and so on."""
        with _explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            candidate = path if number == 1 else path.with_name(f"{path.name}-{number}")
            with _explained(candidate), contextlib.suppress(FileExistsError):
                candidate.mkdir()
                break
        return cls(candidate)

    @property
    def path(self) -> Path:
        """As it was given, unless an env or a callback has changed the working directory since."""
        return self._given if self._given.absolute() == self._root else self._root

    @property
    def holds_run(self) -> bool:
        has_config = self.config_file.is_file() or bool(self.checkpoints.newest_first())
        return has_config and self._checkpoint_folder.is_dir()

    def of_seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    def seed_runs(self) -> list["RunFolder"]:
        return [run for run in map(RunFolder, sorted(self.path.glob("seed-*"))) if run.holds_run]

    def check_free(self) -> None:
        if self.holds_run:
            raise InputError(
                f"{self.path} holds a run already. Continue it with --resume, "
                "or choose another --out."
            )
        if self.seed_runs():
            raise InputError(f"{self.path} is a folder of seeds. Add --seeds, or change --out.")
        ours = (self.config_file, self._summary_file, self.metrics_file)
        for path in (*ours, self.tensorboard, self.saved_model, *self._checkpoint_folder.glob("*")):
            if path.exists():
                raise InputError(
                    f"A run in {self.path} would overwrite {path}. Choose another --out."
                )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from training here. The lock dies with its process."""
        with _explained(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            file = self._lock_file.open("a")
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another process is training in {self.path}.") from None
            self._lock = os.fstat(file.fileno())
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)

    @property
    def is_held(self) -> bool:
        """Whether the path still leads to the folder that was locked."""
        try:
            return self._lock is not None and os.path.samestat(self._lock, self._lock_file.stat())
        except (FileNotFoundError, NotADirectoryError):
            return False

    def check_held(self) -> None:
        if not self.is_held:
            raise RunError(
                f"{self.path} was moved or deleted, so the run has stopped. If it was moved, "
                "continue it there with tfrl resume."
            )

    @property
    def has_whole_config(self) -> bool:
        try:
            values = yaml_text.read_file(self.config_file).value
        except InputError:  # a file that is cut between two lines parses, so that one was edited
            return self.config_file.exists() and self.config_file.read_bytes().endswith(b"\n")
        run = values.get("run") if isinstance(values, dict) else None
        return isinstance(run, dict) and isinstance(run.get("profile"), bool)  # the last key

    def read_config(self) -> Config:
        if self.has_whole_config:
            return load_config(self.config_file)
        problem = f"{self.config_file} is {'cut short' if self.config_file.exists() else 'missing'}"
        if not (checkpoint := self.checkpoints.last()):
            raise InputError(f"{problem}, and there is no checkpoint yet.")
        log.warning(f"{problem}, so the last checkpoint's config is used.")
        return load_config(checkpoint["config"])

    def write_config(self, config: Config, auto: Iterable[str] = ()) -> None:
        """The dotted keys in `auto` are written as still to be chosen."""
        values = config.model_dump()
        for section, _, key in (name.partition(".") for name in auto):
            values[section][key] = "auto"
        data = yaml_text.dump(versioned(values)).encode()
        yaml_text.parse(data, "The config")  # a run that could not resume must not start
        self._checkpoint_folder.mkdir(exist_ok=True)
        with replacing(self.config_file) as file:
            file.write(data)

    def discard_if_unsaved(self, *, remove_folder: bool) -> None:
        """Undo a start that failed before its first checkpoint, so that it can be tried again."""
        if not self.is_held or any(self._checkpoint_folder.iterdir()):
            return
        self.config_file.unlink()
        self.metrics_file.unlink(missing_ok=True)
        self._checkpoint_folder.rmdir()
        shutil.rmtree(self.tensorboard, ignore_errors=True)
        if remove_folder:
            self._lock_file.unlink()
            with contextlib.suppress(OSError):  # something else has put files there
                self.path.rmdir()

    def read_summary(self) -> dict[str, Any]:
        """The summary or, if training has not yet written a whole one, nothing."""
        try:
            summary = json.loads(self._summary_file.read_text())
        except (FileNotFoundError, ValueError):
            return {}
        return summary if isinstance(summary, dict) and "steps" in summary else {}

    def write_summary(self, summary: dict[str, Any]) -> None:
        with replacing(self._summary_file) as file:
            file.write(json.dumps(summary, indent=2).encode() + b"\n")


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Unlike Path's methods, these never raise.
        links = filter(os.path.islink, (path, *path.parents))
        dangling = list(itertools.filterfalse(os.path.exists, links))
        cause = f"{dangling[0]} is a link that leads nowhere" if dangling else error.strerror
        raise InputError(f"Cannot keep a run in {path}: {cause}.") from error
