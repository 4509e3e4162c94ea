"""The checkpoints of a run: the last few, and the networks that scored best."""

import logging
from pathlib import Path

from tfrl.errors import InputError, nearest
from tfrl.runs.archive import Damaged, read_archive, write_archive
from tfrl.runs.migration import upgrade
from tfrl.types import State

log = logging.getLogger("tfrl")

_KEPT = 3


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._best = folder / "best.npz"

    def save(self, steps: int, state: State) -> None:
        path = self._folder / f"step-{steps:012d}.npz"
        self._write(path, state)
        # Any that are further on could not be read, or this run would have resumed from them.
        for other in self.newest_first():
            if other > path:
                other.rename(other.with_suffix(".damaged"))
        for other in self.newest_first()[_KEPT:]:
            other.unlink()

    def save_best(self, state: State) -> None:
        self._write(self._best, state)

    def last(self) -> State | None:
        """The newest checkpoint that is whole, or None if none has been saved."""
        paths = self.newest_first()
        for path in paths:
            try:
                return upgrade(read_archive(path))
            except Damaged as damage:
                log.warning("%s is damaged (%s). Trying the one before it.", path, damage)
        if paths:
            raise InputError(f"Every checkpoint in {self._folder} is damaged.")
        return None

    def best(self) -> State | None:
        try:
            return upgrade(read_archive(self._best)) if self._best.exists() else None
        except Damaged as damage:
            log.warning("%s is damaged (%s), and is not used.", self._best, damage)
            return None

    def load(self, which: str) -> State:
        """`best` or `last`. A run that has not been evaluated has its last as its best."""
        if which not in ("best", "last"):
            raise InputError(f"Unknown checkpoint '{which}'. {nearest(which, ['best', 'last'])}")
        if which == "best" and (best := self.best()):
            return best
        if (state := self.last()) is None:
            raise InputError(f"{self._folder} holds no checkpoint yet.")
        if which == "best" and state["loop"]["evaluated_at"] is not None:
            log.warning(
                f"{self._best} is lost, so the last policy is used, which may be worse. If the run "
                "has an export, that holds the best."
            )
        return state

    def newest_first(self) -> list[Path]:
        return sorted(self._folder.glob(f"step-{'[0-9]' * 12}.npz"), reverse=True)

    def _write(self, path: Path, state: State) -> None:
        self._folder.mkdir(exist_ok=True)  # someone may have freed its space
        write_archive(path, state)
