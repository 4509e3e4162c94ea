"""Turning SIGINT, SIGTERM and SIGHUP into a request to stop at the next safe point."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from tfrl import runtime

# Launchers such as `timeout` pass one Ctrl-C on twice, within moments.
_ECHO_SECONDS = 0.5


class Stopped(Exception):
    """Unwinds the training loop at a point where its state can be saved."""


class StopRequest:
    number: int = 0

    def check(self) -> None:
        if self.number:
            raise Stopped

    def as_exit(self) -> BaseException:
        """What the signal would have raised, had it not been put off."""
        return (
            KeyboardInterrupt() if self.number == signal.SIGINT else SystemExit(128 + self.number)
        )


@contextlib.contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """A second Ctrl-C is not put off, and nor is a signal lost that comes after the last check."""
    request, is_repeated = StopRequest(), _repeat_detector()
    if threading.current_thread() is not threading.main_thread():
        yield request
        return

    def note(number: int, frame: Any) -> None:
        request.number = request.number or number
        if is_repeated(number):
            raise KeyboardInterrupt

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        with _exit_on_second_interrupt() if runtime.is_command_line else contextlib.nullcontext():
            yield request
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
    if request.number:
        raise request.as_exit()


@contextlib.contextmanager
def _exit_on_second_interrupt() -> Iterator[None]:
    """Python runs handlers on the main thread alone, which may be stuck in native code. The wake-up
    pipe is written at once, so another thread can count the signals.
    """
    (reader, writer), is_repeated = os.pipe(), _repeat_detector()

    def watch() -> None:
        while received := os.read(reader, 1):
            if is_repeated(received[0]):
                os._exit(128 + signal.SIGINT)

    os.set_blocking(writer, False)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    wakeup = signal.set_wakeup_fd(writer)
    try:
        yield
    finally:
        signal.set_wakeup_fd(wakeup)
        os.close(writer)
        watcher.join()
        os.close(reader)


def _repeat_detector() -> Callable[[int], bool]:
    """A function that is given each signal, and says whether it is a second Ctrl-C."""
    times = []

    def is_repeated(number: int) -> bool:
        if number != signal.SIGINT:
            return False
        times.append(time.monotonic())
        return times[-1] - times[0] > _ECHO_SECONDS

    return is_repeated
