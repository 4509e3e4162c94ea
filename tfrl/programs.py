"""Graph functions that Python calls in its inner loops.

An ordinary call of a `tf.function` spends longer on matching its arguments than a small network
does on its work. This skips that, through TensorFlow's own `execute`, which is not public.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework.ops import EagerTensor

from tfrl.graphs import graph_function
from tfrl.types import Arrays, Tensors

_HOST = "/job:localhost/replica:0/task:0/device:CPU:0"


def specs_like(arrays: Any) -> Any:
    return tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, tf.as_dtype(x.dtype)), arrays)


class Program:
    """Takes arrays nested like `specs`, and gives the function's dict of tensors as arrays.

    It runs on the device of the scope that calls it. Arguments are not checked.
    """

    def __init__(self, function: Callable[..., Tensors], *specs: Any, jit: bool) -> None:
        self.concrete = graph_function(function, jit=jit).get_concrete_function(*specs)
        self._name, self._captured = self.concrete.name, self.concrete.captured_inputs
        self._outputs = sorted(self.concrete.structured_outputs)
        self._context = context.context()

    def __call__(self, *arguments: Any) -> Arrays:
        return self.on_tensors([EagerTensor(x, _HOST) for x in tf.nest.flatten(arguments)])

    def on_tensors(self, inputs: list[tf.Tensor]) -> Arrays:
        count = len(self._outputs)
        outputs = execute.quick_execute(
            self._name, count, inputs + self._captured, None, self._context
        )
        return {name: x.numpy() for name, x in zip(self._outputs, outputs or (), strict=True)}


def fetcher(dataset: tf.data.Dataset) -> Callable[[], list[tf.Tensor]]:
    """A function that gives each next element as a flat list, for `Program.on_tensors`."""
    specs, iterator = tf.nest.flatten(dataset.element_spec), iter(dataset)
    types, shapes = [spec.dtype for spec in specs], [spec.shape for spec in specs]

    def fetch() -> list[tf.Tensor]:
        resource = iterator._iterator_resource
        return tf.raw_ops.IteratorGetNext(
            iterator=resource, output_types=types, output_shapes=shapes
        )

    return fetch
