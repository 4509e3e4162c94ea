"""The tensors that a signature takes and gives, and the checks on a request's tensors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tfrl.serving import limits
from tfrl.serving.errors import RequestError, unknown
from tfrl.types import Arrays

DEFAULT_SIGNATURE = "serving_default"


@dataclass(frozen=True)
class TensorSpec:
    """One input or output. A size of -1 is free, and a shape of None has any rank."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...] | None

    @cached_property
    def has_rows(self) -> bool:
        """Whether the first dimension is free, and no other."""
        return self.shape is not None and self.shape[:1] == (-1,) and -1 not in self.shape[1:]

    def check_shape(self, shape: tuple[int, ...]) -> None:
        is_usual = self.has_rows and self.shape == (-1, *shape[1:]) and shape
        if (
            self.shape is not None
            and not is_usual
            and (
                len(shape) != len(self.shape)
                or any(
                    size not in (-1, found) for size, found in zip(self.shape, shape, strict=True)
                )
            )
        ):
            raise RequestError(
                f"Input '{self.name}' has shape {list(shape)}; expected {list(self.shape)}, where "
                "-1 is any size. The first dimension counts rows, even when there is only one."
            )
        if shape and shape[0] > limits.ROWS:
            raise too_many_rows(shape[0])

    def example(self, row: Any = None) -> np.ndarray:
        """A batch of one, filled with `row`, or else with zeros or true."""
        if row is None:
            row = self.dtype == np.bool_
        shape = (1,) if self.shape is None else [1 if size == -1 else size for size in self.shape]
        return np.full(shape, row, self.dtype)


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]

    @cached_property
    def is_batched(self) -> bool:
        """Whether requests can be joined end to end, and their answers cut apart again."""
        specs = [*self.inputs.values(), *self.outputs.values()]
        return bool(self.inputs) and all(spec.has_rows for spec in specs)

    def check_names(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.inputs:
                raise unknown("input", name, self.inputs)
        for name in self.inputs:
            if name not in names:
                raise RequestError(
                    f"Input '{name}' is missing. "
                    f"Signature '{self.name}' needs all of: {', '.join(self.inputs)}."
                )

    def count_rows(self, inputs: Arrays) -> int:
        """The rows in a request. One that cannot be batched counts as a single row."""
        if not self.is_batched:
            return 1
        counts = {len(array) for array in inputs.values()}
        if len(counts) > 1 or 0 in counts:
            found = ", ".join(f"{len(array)} in '{name}'" for name, array in inputs.items())
            raise RequestError(
                f"Expected the same number of rows in every input, and at least one; found {found}."
            )
        return counts.pop()


def too_many_rows(rows: int) -> RequestError:
    return RequestError(
        f"The request has {rows} rows; the limit is {limits.ROWS}. Split it into several."
    )
