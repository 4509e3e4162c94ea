"""Running a small traced function in NumPy, where calling TensorFlow costs more than the work."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.types import Arrays

# Past this many products in a call, TensorFlow's kernels win back the price of calling them.
_MOST_PRODUCTS = 2**21

Kernel = Callable[..., Any]


def _strided_slice(op: tf.Operation) -> Kernel | None:
    bounds = [tf.get_static_value(x) for x in op.inputs[1:]]
    if any(values is None for values in bounds):
        return None
    index: list[Any] = []
    for axis, (begin, end, stride) in enumerate(zip(*(x.tolist() for x in bounds), strict=True)):
        names = "ellipsis", "new_axis", "shrink_axis", "begin", "end"
        is_set = {name: op.get_attr(f"{name}_mask") >> axis & 1 for name in names}
        stretch = slice(None if is_set["begin"] else begin, None if is_set["end"] else end, stride)
        special = {"ellipsis": ..., "new_axis": None, "shrink_axis": begin}
        index.append(next((x for name, x in special.items() if is_set[name]), stretch))
    return lambda x, *_, index=tuple(index): x[index]


def _cast(op: tf.Operation) -> Kernel:
    dtype = op.outputs[0].dtype.as_numpy_dtype
    return lambda x: x.astype(dtype)


def _argmax(op: tf.Operation) -> Kernel:
    dtype = op.outputs[0].dtype.as_numpy_dtype
    return lambda x, axis: x.argmax(axis).astype(dtype)


def _reshape(op: tf.Operation) -> Kernel | None:
    shape = op.outputs[0].shape
    return (
        (lambda x, *_, shape=tuple(shape): x.reshape(shape)) if shape.is_fully_defined() else None
    )


def _reduction(ufunc: np.ufunc, op: tf.Operation) -> Kernel:
    keep = op.get_attr("keep_dims")
    return lambda x, axes: ufunc.reduce(x, tuple(np.ravel(axes)), keepdims=keep)


def _one_hot(index: np.ndarray, depth: int, on: np.ndarray, off: np.ndarray) -> np.ndarray:
    return np.where(index[..., None] == np.arange(depth), on, off)


_ALIASES = ("Identity", "ReadVariableOp")
_PLAIN: dict[str, Kernel] = {
    **{name: getattr(np, name.lower()) for name in ("Abs", "Equal", "Exp", "Greater", "Less")},
    **{name: getattr(np, name.lower()) for name in ("Log", "Maximum", "Minimum", "Sign", "Tanh")},
    "AddV2": np.add,
    "Neg": np.negative,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Round": np.rint,
    "SelectV2": np.where,
    "Relu": lambda x: np.maximum(x, 0),
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),  # this form cannot overflow
    "ConcatV2": lambda *parts: np.concatenate(parts[:-1], parts[-1]),
}
# These give a kernel for the op's attributes, or None.
_BY_ATTRIBUTES: dict[str, Callable[[tf.Operation], Kernel | None]] = {
    "ArgMax": _argmax,
    "Cast": _cast,
    "ExpandDims": _reshape,
    "Reshape": _reshape,
    "StridedSlice": _strided_slice,
    "BiasAdd": lambda op: np.add if op.get_attr("data_format") == b"NHWC" else None,
    "GatherV2": lambda op: None if op.get_attr("batch_dims") else np.ndarray.take,
    "MatMul": lambda op: (
        None if op.get_attr("transpose_a") or op.get_attr("transpose_b") else np.dot
    ),
    "Max": functools.partial(_reduction, np.maximum),
    "Sum": functools.partial(_reduction, np.add),
    "OneHot": lambda op: _one_hot if op.get_attr("axis") in (-1, op.inputs[0].shape.rank) else None,
}


class NumpyProgram:
    """Called as a `Program` is. It sees the values of its `variables` that `load` last gave it."""

    def __init__(self, concrete: Any, kernels: dict[tf.Operation, list[Any]]) -> None:
        slots: dict[str, int] = {x.name: index for index, x in enumerate(concrete.inputs)}
        by_handle = {id(variable.handle): variable for variable in concrete.variables}
        self.variables = [by_handle[id(handle)] for handle in concrete.captured_inputs]
        self._arguments = len(slots) - len(self.variables)
        varying = set(range(self._arguments))
        self._on_load: list[tuple[Kernel, list[int], int]] = []
        self._on_call: list[tuple[Kernel, list[int], int]] = []
        for op, own in kernels.items():
            sources = [slots[x.name] for x in op.inputs]
            if op.type in _ALIASES:
                slots[op.outputs[0].name] = sources[0]
                continue
            for output, kernel in zip(op.outputs, own, strict=True):
                target = slots[output.name] = len(slots)
                varying.update([target] if varying.intersection(sources) else ())
                steps = self._on_call if target in varying else self._on_load
                steps.append((kernel, sources, target))
        self._values: list[Any] = [None] * len(slots)
        names = sorted(concrete.structured_outputs)
        self._outputs = {
            name: slots[x.name] for name, x in zip(names, concrete.outputs, strict=True)
        }

    @classmethod
    def of(cls, concrete: Any) -> "NumpyProgram | None":
        """None if the function is large, or has an op that this cannot run."""
        needed, kernels, products = {x.op for x in concrete.outputs}, {}, 0
        for op in reversed(concrete.graph.get_operations()):
            if op in needed and op.type != "Placeholder":
                needed.update(x.op for x in op.inputs)
                kernels[op] = _kernels(op)
                if op.type == "MatMul":
                    products += (op.inputs[0].shape.num_elements() or 0) * op.inputs[1].shape[1]
        captures_others = len(concrete.captured_inputs) != len(concrete.variables)
        if any(None in x for x in kernels.values()) or products > _MOST_PRODUCTS or captures_others:
            return None
        return cls(concrete, dict(reversed(kernels.items())))

    def load(self, values: list[np.ndarray]) -> None:
        self._values[self._arguments : self._arguments + len(values)] = values
        self._run(self._on_load)

    def __call__(self, *arguments: Any) -> Arrays:
        self._values[: self._arguments] = tf.nest.flatten(arguments)
        self._run(self._on_call)
        return {name: self._values[slot] for name, slot in self._outputs.items()}

    def _run(self, steps: list[tuple[Kernel, list[int], int]]) -> None:
        values, read = self._values, self._values.__getitem__
        with np.errstate(all="ignore"):  # as TensorFlow does
            for kernel, sources, target in steps:
                values[target] = kernel(*map(read, sources))


def _kernels(op: tf.Operation) -> list[Kernel | None]:
    """One for each of the op's outputs."""
    if op.type in _ALIASES:
        return []
    if op.type == "Const":
        value = tf.get_static_value(op.outputs[0])
        return [lambda: value]
    if op.type == "Split":
        axis = int(tf.get_static_value(op.inputs[0])) % op.outputs[0].shape.rank
        size, before = op.outputs[0].shape[axis], (slice(None),) * axis
        parts = [(*before, slice(n * size, (n + 1) * size)) for n in range(len(op.outputs))]
        return [functools.partial(lambda part, _, x: x[part], part) for part in parts]
    return [_BY_ATTRIBUTES[op.type](op) if op.type in _BY_ATTRIBUTES else _PLAIN.get(op.type)]
