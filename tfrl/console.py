"""Messages for people, on standard error."""

import contextlib
import logging
import os
import sys
from pathlib import Path
from typing import Any

from rich.console import Console

from tfrl import runtime


class _StandardError:
    """A closed pipe or a lost terminal is no reason to lose a run."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)

    def write(self, text: str) -> int:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:
            if runtime.is_command_line:
                _discard_output()
        return len(text)

    def flush(self) -> None:
        """`write` has."""


stderr: Any = _StandardError()
# With no markup, brackets in a user's names and paths are printed as they are.
console = Console(file=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _Handler(logging.Handler):
    """Prints through the console, so that a message lands above a live progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else None
        console.print(self.format(record), style=style)


def show_messages() -> None:
    """Print what the `tfrl` logger is told, unless the program has set that logger up itself."""
    log = logging.getLogger("tfrl")
    if not log.handlers:
        log.addHandler(_Handler())
        log.propagate = False
    if log.level == logging.NOTSET:
        log.setLevel(logging.INFO)


def _discard_output() -> None:
    """Standard output goes too, if it leads to the same place."""
    with contextlib.suppress(OSError), Path(os.devnull).open("w") as nowhere:
        for descriptor in (1, 2) if os.path.sameopenfile(1, 2) else (2,):
            os.dup2(nowhere.fileno(), descriptor)
