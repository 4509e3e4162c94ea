"""The `tf.data` pipelines that carry experience to the updates."""

import queue
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfrl.data.rollout import Rollout
from tfrl.runtime import keep_thread_state


def from_host(produce: Callable[[], Any], like: Any) -> tf.data.Dataset:
    """An endless dataset that calls `produce` only when asked, for arrays nested like `like`.

    Left alone, `tf.data` reads ahead, which would give on-policy data from stale weights.
    """
    specs = tf.nest.flatten(like)

    def arrays() -> list[Any]:
        keep_thread_state()
        return tf.nest.flatten(produce())

    @tf.autograph.experimental.do_not_convert
    def element(_: tf.Tensor) -> Any:
        tensors = tf.numpy_function(arrays, [], [spec.dtype for spec in specs])
        for tensor, spec in zip(tensors, specs, strict=True):
            tensor.set_shape(spec.shape)
        return tf.nest.pack_sequence_as(like, tensors)

    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    options.experimental_warm_start = False
    # With a thread of its own, `produce` may block without holding up anything else.
    options.threading.private_threadpool_size = 1
    return tf.data.Dataset.counter().map(element).with_options(options)


class Feed:
    """Carries elements to a device, one for each `put`, and copies ahead where that is a GPU.

    It makes none unasked, so the caller knows when `produce` may be running.
    """

    def __init__(self, like: Any, device: str) -> None:
        self._producers: queue.SimpleQueue[Callable[[], Any]] = queue.SimpleQueue()
        self.put = self._producers.put
        # The pipeline must not hold this object, or neither would ever be freed.
        take = self._producers.get
        with tf.device("/CPU:0"):
            self.iterator = iter(prefetched_to(device, from_host(lambda: take()(), like)))

    def close(self) -> None:
        self.put(iter(()).__next__)  # its StopIteration ends the dataset


def in_batches(rollouts: tf.data.Dataset, unrolls: int) -> tf.data.Dataset:
    """Regroup the envs of successive rollouts into rollouts of `unrolls` envs each."""
    if rollouts.element_spec.valid.shape[1] == unrolls:
        return rollouts
    return rollouts.map(_swap_axes).rebatch(unrolls, drop_remainder=True).map(_swap_axes)


def prefetched_to(device: str, dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Copy the next element to the device while the current one is being learnt from."""
    if tf.DeviceSpec.from_string(device).device_type == "CPU":
        return dataset
    return dataset.apply(tf.data.experimental.prefetch_to_device(device, buffer_size=1))


@tf.autograph.experimental.do_not_convert
def _swap_axes(*fields: Any) -> Rollout:
    rollout = fields[0] if len(fields) == 1 else Rollout(*fields)
    return tf.nest.map_structure(
        lambda x: tf.transpose(x, [1, 0, *range(2, x.shape.rank)]), rollout
    )
