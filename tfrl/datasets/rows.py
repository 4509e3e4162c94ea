"""Gathering the rows of any source into arrays, and naming the cell that is wrong."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import NoReturn, Protocol

import numpy as np

from tfrl.errors import InputError
from tfrl.leaves import MASK, Leaf
from tfrl.runtime import machine_memory
from tfrl.spaces import Spaces
from tfrl.types import Arrays

_BOOKKEEPING_BYTES = 100  # for each row, while it is put in order


class Source(Protocol):
    """A file of logged rows."""

    has_steps: bool  # whether it numbers them

    @property
    def rows(self) -> int:
        """About how many there are, without reading them."""

    def blocks(self, spaces: Spaces, masked: bool) -> Iterator[tuple[list[str], Arrays]]:
        """Episodes' names, and arrays `[n, entries]` with NaN wherever there is no number.

        They are each leaf by its name, `episode` as an index into those names or -1 for an empty
        row, `reward`, and any of `step`, `terminated`, `truncated` and, if `masked`, the mask.
        """

    def cell(self, row: int, field: str, entry: int) -> str:
        """Where a value is and what it holds, as the start of a sentence."""


class Rows:
    """Those of all the sources, in the order in which they came."""

    def __init__(self, sources: Sequence[Source], spaces: Spaces, masked: bool) -> None:
        self._sources, self._spaces = sources, spaces
        self._check_fits(sum(source.rows for source in sources))
        self.has_steps = sources[0].has_steps
        if any(source.has_steps != self.has_steps for source in sources):
            raise InputError(
                "Only some of the data have a step column. Give it in all, or in none."
            )
        self.count, self.ends = 0, list[int]()  # of each source that has been read
        self.arrays: Arrays = {}  # the packs, `action` for all its leaves, and the other fields
        self._episodes = collections.defaultdict[str, int](itertools.count().__next__)
        for source in sources:
            for names, block in source.blocks(spaces, masked):
                self._add(names, block)
            self.ends.append(self.count)
        if not self.count:
            raise InputError("The data have no rows.")

    def refuse(self, row: int, field: str, entry: int, expected: str) -> NoReturn:
        index = bisect.bisect_right(self.ends, row)
        place = self._sources[index].cell(row - [0, *self.ends][index], field, entry)
        raise InputError(f"{place}; expected {expected}.")

    def require(self, holds: np.ndarray, field: str, expected: str, first_row: int = 0) -> None:
        """`holds` is `[rows]` or `[rows, entries]`."""
        if not holds.all():
            row, entry = np.argwhere(~holds.reshape(len(holds), -1))[0].tolist()
            self.refuse(first_row + row, field, entry, expected)

    def _add(self, names: list[str], block: Arrays) -> None:
        count, is_empty = len(block["episode"]), block["episode"] < 0
        self._check_fits(self.count + count)  # a compressed file holds more than it seems to

        def checked(field: str, holds: np.ndarray, expected: str) -> np.ndarray:
            self.require(holds | is_empty, field, expected, self.count)
            return np.where(is_empty, 0, block[field]) if is_empty.any() else block[field]

        def flags(field: str) -> np.ndarray:
            values = block.setdefault(field, np.zeros((count, 1)))
            checked(field, (values == 0) | (values == 1) | np.isnan(values), "true or false")
            return values.astype(np.float16)

        new = {}
        for pack in self._spaces.packs:
            if pack.name != MASK:
                parts = [checked(x.name, *_fits(x, block[x.name])) for x in pack.leaves]
                joined = np.hstack(parts, dtype=pack.first.stored_dtype, casting="unsafe")
                new[pack.name] = joined.reshape(count, *pack.shape)
        block.setdefault("step", np.arange(self.count, self.count + count)[:, None])
        actions = [block[leaf.name] for leaf in self._spaces.actions]
        ids = np.array([*(self._episodes[name] for name in names), -1], np.int32)
        new |= {
            "episode": ids[block["episode"][:, 0]],
            "step": checked("step", np.isfinite(block["step"]), "a number")[:, 0].astype(float),
            "action": np.hstack(actions, dtype=np.result_type(np.float32, *actions)),
            "reward": block["reward"][:, 0].astype(np.float32),
            "terminated": flags("terminated")[:, 0],
            "truncated": flags("truncated")[:, 0],
        }
        self._append(new | ({MASK: flags(MASK)} if MASK in block else {}), count)

    def _append(self, new: Arrays, count: int) -> None:
        """Arrays grow in place, so that none is ever held twice."""
        if self.arrays and (MASK in new) != (MASK in self.arrays):
            raise InputError(f"Only some of the data have an {MASK}. Give it in all, or in none.")
        for name, values in new.items():
            array = self.arrays.setdefault(name, np.zeros(0, values.dtype))
            array.resize((self.count + count, *values.shape[1:]), refcheck=False)
            array[self.count :] = values
        self.count += count

    def _check_fits(self, rows: int) -> None:
        need, have = rows * (self._spaces.step_bytes + _BOOKKEEPING_BYTES), machine_memory()
        if need > have:
            raise InputError(
                f"The data have about {rows:,} rows, which would need {need / 2**30:,.1f} GB of "
                f"memory, and this machine has {have / 2**30:,.1f} GB. Use fewer episodes."
            )


def _fits(leaf: Leaf, values: np.ndarray) -> tuple[np.ndarray, str]:
    """Which observed values can be used, and what is expected. A Box's bounds do not bind."""
    if leaf.is_float:
        return np.abs(values) <= np.finfo(np.float32).max, "a finite number"
    if leaf.kind == "box":
        low, high = np.iinfo(leaf.dtype).min, np.iinfo(leaf.dtype).max
        return (low <= values) & (values <= high) & (values % 1 == 0), f"a whole {leaf.dtype}"
    return within(leaf, values)


def within(leaf: Leaf, values: np.ndarray) -> tuple[np.ndarray, str]:
    """Which of `[N, entries]` lie in the leaf's space, and that space in words."""
    low, high = leaf.low.ravel(), leaf.high.ravel()
    stored = values.astype(leaf.dtype) if leaf.is_float else values
    holds = (low <= stored) & (stored <= high) & np.isfinite(stored)
    holds &= leaf.is_float or values % 1 == 0
    entry = np.argmin(holds.ravel()) % leaf.size
    kind = "a number" if leaf.is_float else "a whole number"
    return holds, f"{kind} from {float(low[entry]):.7g} to {float(high[entry]):.7g}"
