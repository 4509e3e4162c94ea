"""Messages for people, on standard error."""

import logging
import sys
from typing import Any

from rich.console import Console

from tfrl.streams import Forgiving

stderr: Any = Forgiving(lambda: sys.stderr, on_failure=lambda: None)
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
