"""Proportional prioritised replay (arXiv 1511.05952)."""

from collections.abc import Callable

import numpy as np

from tfrl.data.replay import UniformReplay
from tfrl.data.rollout import Rollout
from tfrl.data.transitions import Transitions
from tfrl.types import State

_BRANCHES = 16


class SumTree:
    """Draws indices in proportion to their values. A wide tree adds little to their memory."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []
        while size > 1 or not self._levels:
            size = -(-size // _BRANCHES)
            dtype = np.float64 if self._levels else np.float32
            self._levels.append(np.zeros((size, _BRANCHES), dtype))

    @property
    def values(self) -> np.ndarray:
        return self._levels[0].reshape(-1)

    def set(self, indices: np.ndarray, values: np.ndarray) -> None:
        self.values[indices] = values
        # Sums are made anew and never adjusted, so that no rounding error builds up.
        for level, above in zip(self._levels, self._levels[1:], strict=False):
            indices = np.unique(indices // _BRANCHES)
            above.reshape(-1)[indices] = level[indices].sum(axis=1, dtype=np.float64)

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The indices at which the running sum passes these fractions `[N]` of the total."""
        nodes, rows = np.zeros(len(fractions), np.intp), np.arange(len(fractions))
        for level in reversed(self._levels):
            children = level.take(nodes, axis=0)
            ends = children.cumsum(axis=1, dtype=np.float64)
            # Staying short of the end keeps rounding from leading to a child whose value is zero.
            points = np.clip(fractions, 0, 1 - 1e-12) * ends[:, -1]
            chosen = (ends > points[:, None]).argmax(axis=1)
            fractions = 1 - (ends[rows, chosen] - points) / children[rows, chosen]
            nodes = nodes * _BRANCHES + chosen
        return nodes


class PrioritizedReplay:
    """`importance_exponent()` is read at each sample, since it rises to one over a run."""

    def __init__(
        self,
        ring: UniformReplay,
        priority_exponent: float,
        importance_exponent: Callable[[], float],
    ) -> None:
        self._ring = ring
        self._priority_exponent = priority_exponent
        self._importance_exponent = importance_exponent
        self._tree = SumTree(ring.size)
        self._highest = 1.0
        self._sampled = np.zeros(0, np.intp)

    @property
    def ready(self) -> bool:
        return self._ring.ready

    def add(self, rollout: Rollout) -> None:
        slots = self._ring.write(rollout).ravel()
        self._tree.set(slots, np.where(self._ring.is_step(slots), self._highest, 0))

    def sample(self, shape: tuple[int, int], generator: np.random.Generator) -> Transitions:
        strata = (np.arange(shape[1]) + generator.random(shape)) / shape[1]
        self._sampled = self._tree.find(strata.ravel())
        slots = self._sampled.reshape(shape)
        priorities = self._tree.values[slots]
        weight = (priorities.min(axis=1, keepdims=True) / priorities) ** self._importance_exponent()
        return self._ring.window.cut(self._ring, slots)._replace(weight=weight.astype(np.float32))

    def report(self, errors: np.ndarray) -> None:
        priorities = (np.nan_to_num(errors.ravel()) + 1e-6) ** self._priority_exponent
        self._tree.set(self._sampled, priorities)
        self._highest = max(self._highest, float(priorities.max()))

    def state(self) -> State:
        priorities = self._tree.values[: self._ring.filled]
        return self._ring.state() | {"priorities": priorities, "highest": self._highest}

    def restore(self, state: State) -> None:
        self._ring.restore(state)
        self._tree.set(np.arange(self._ring.filled), np.asarray(state["priorities"]))
        self._highest = state["highest"]
