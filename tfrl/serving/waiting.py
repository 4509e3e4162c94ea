"""The order in which requests are served. One whose task is cancelled leaves at once."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

_LONG_WAIT_SECONDS = 0.25
_OLDEST_EVERY = 10  # turns
_BYTES_IN_A_TURN, _PAUSE_SECONDS = 2**17, 0.001
_POLLS_BETWEEN_TURNS = 32  # since each accepts only one connection


class Waiting(NamedTuple):
    answer: asyncio.Future[Any]
    size: int
    content: Any
    since: float


class Line:
    """First come, first served, until the wait grows long.

    Then the oldest callers are about to give up, and work for them would be wasted. So the newest
    go first, but for a turn now and then by which patient callers get through.
    """

    def __init__(self) -> None:
        self._waiting = OrderedDict[asyncio.Future[Any], Waiting]()
        self._turns = self.size = 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def join(self, size: int, content: Any = None) -> asyncio.Future[Any]:
        answer = asyncio.get_running_loop().create_future()
        answer.add_done_callback(self._leave)
        self._waiting[answer] = Waiting(answer, size, content, time.monotonic())
        self.size += size
        return answer

    def take(self, room: int) -> list[Waiting]:
        """From a line that is not empty, as many as fit in `room`, or one that does not."""
        self._turns += 1
        everyone, taken = self._waiting.values(), list[Waiting]()
        is_late = time.monotonic() - next(iter(everyone)).since > _LONG_WAIT_SECONDS
        for waiting in reversed(everyone) if is_late and self._turns % _OLDEST_EVERY else everyone:
            if not waiting.answer.cancelled():
                if taken and waiting.size > room:
                    break
                taken.append(waiting)
                room -= waiting.size
        for waiting in taken:
            waiting.answer.remove_done_callback(self._leave)
            self._leave(waiting.answer)
        return taken

    def _leave(self, answer: asyncio.Future[Any]) -> None:
        self.size -= self._waiting.pop(answer).size


class Turns:
    """Lets a few bodies be parsed at a time, and none while the model `is_behind`.

    In between, the server reads its sockets, and so answers health checks and learns who has left.
    """

    def __init__(self, is_behind: Callable[[], bool]) -> None:
        self._line, self._is_behind = Line(), is_behind
        self._worker: asyncio.Task[None] | None = None

    def wait(self, size: int) -> asyncio.Future[None]:
        self._worker = self._worker or asyncio.create_task(self._give_turns())
        return self._line.join(size)

    async def _give_turns(self) -> None:
        while self._line:
            if self._is_behind():
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            for waiting in self._line.take(_BYTES_IN_A_TURN):
                waiting.answer.set_result(None)
            for _ in range(_POLLS_BETWEEN_TURNS):
                await asyncio.sleep(0)
        self._worker = None
