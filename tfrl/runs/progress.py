"""How far a run has come, as callbacks are told."""

import dataclasses
from collections.abc import Callable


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
    metrics: dict[str, float]  # what was just logged, by its TensorBoard name


Callback = Callable[[Progress], object]
