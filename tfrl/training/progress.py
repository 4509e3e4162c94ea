"""How far a run has come, as callbacks are told, and what they may do to it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tfrl.errors import InputError

if TYPE_CHECKING:
    from tfrl.evaluation.scoring import Evaluation
    from tfrl.inference.policy import Policy

# By the id of a `Progress`. They are no member of it, so that it stays plain data to copy or store.
_controls: dict[int, Any] = {}


@dataclasses.dataclass(frozen=True)
class Progress:
    """What a callback is given. The returns are None until there has been one."""

    steps: int
    total_steps: int
    updates: int
    seconds: float
    episode_return: float | None
    eval_return: float | None
    best_return: float | None
    metrics: dict[str, float]  # what was logged since the last call, by its TensorBoard name
    evaluation: "Evaluation | None" = None  # the latest since the last call

    @property
    def policy(self) -> "Policy":
        """It acts with the current weights, and follows them as they change."""
        return self._run().policy()

    def log(self, name: str, value: float) -> None:
        """Add a number to TensorBoard, `metrics.csv` and any tracker, at this step."""
        self._run().log(name, value, self.steps)

    def call_envs(self, method: str, /, *arguments: Any, **keywords: Any) -> list[Any]:
        """Call a method of every training env, now and again after a restart or a resume."""
        return self._run().call_envs(method, arguments, keywords)

    def _run(self) -> Any:
        if id(self) not in _controls:
            raise InputError("A Progress reaches its run only during the callback's call.")
        return _controls[id(self)]


@contextlib.contextmanager
def connected(progress: Progress, controls: object) -> Iterator[None]:
    _controls[id(progress)] = controls
    try:
        yield
    finally:
        del _controls[id(progress)]


Callback = Callable[[Progress], object]
