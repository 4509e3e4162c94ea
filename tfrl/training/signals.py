"""Turning SIGINT and SIGTERM into a request to stop at the next safe point."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(Exception):
    """Unwinds the training loop at a point where its state can be saved."""


class StopRequest:
    number: int | None = None

    def check(self) -> None:
        if self.number is not None:
            raise Stopped

    def as_exit(self) -> BaseException:
        """What the signal would have raised, had it not been put off."""
        return (
            KeyboardInterrupt()
            if self.number == signal.SIGINT
            else SystemExit(128 + signal.SIGTERM)
        )


@contextlib.contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """A second Ctrl-C ends the process at once, even while an env hangs inside TensorFlow."""
    request = StopRequest()
    if threading.current_thread() is not threading.main_thread():
        yield request
        return

    def note(number: int, frame: Any) -> None:
        request.number = request.number or number

    # Python runs handlers on the main thread alone, which may be stuck in a graph call. The
    # wake-up pipe is written at once, so another thread can count the signals.
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    watcher = threading.Thread(target=_exit_on_second_interrupt, args=[reader], daemon=True)
    watcher.start()
    handlers = {number: signal.signal(number, note) for number in _SIGNALS}
    wakeup = signal.set_wakeup_fd(writer)
    try:
        yield request
    finally:
        signal.set_wakeup_fd(wakeup)
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        os.close(writer)
        watcher.join()
        os.close(reader)


def _exit_on_second_interrupt(reader: int) -> None:
    first = None
    while received := os.read(reader, 1):
        if received[0] == signal.SIGINT:
            # Launchers such as `timeout` pass one Ctrl-C on twice, within moments.
            first = first or time.monotonic()
            if time.monotonic() - first > 0.5:
                os._exit(128 + signal.SIGINT)
