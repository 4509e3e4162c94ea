"""Writing to standard error when nobody may be reading it any more."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO


class Forgiving:
    """A closed pipe or a lost terminal is no reason to lose a run."""

    def __init__(self, stream: Callable[[], TextIO], on_failure: Callable[[], None]) -> None:
        self._stream, self._on_failure = stream, on_failure

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream(), name)

    def write(self, text: str) -> int:
        try:
            self._stream().write(text)
            self._stream().flush()
        except OSError:
            self._on_failure()
        return len(text)

    def flush(self) -> None:
        """`write` has."""


def forgive_standard_error() -> None:
    """For a process that is tfrl's own, whatever prints in it."""
    stream = sys.stderr
    sys.stderr = Forgiving(lambda: stream, _discard_output)


def _discard_output() -> None:
    """Standard output goes too, if it leads to the same place."""
    with contextlib.suppress(OSError), Path(os.devnull).open("w") as nowhere:
        for descriptor in (1, 2) if os.path.sameopenfile(1, 2) else (2,):
            os.dup2(nowhere.fileno(), descriptor)
