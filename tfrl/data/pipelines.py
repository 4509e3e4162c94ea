"""The `tf.data` pipelines that carry experience to the updates."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfrl.data.rollout import Rollout


def on_demand(produce: Callable[[], Any]) -> tf.data.Dataset:
    """An endless dataset that runs the graph function `produce` only when asked for an element.

    Left alone, `tf.data` reads ahead, which would give on-policy data from stale weights.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    options.experimental_warm_start = False
    # One thread of its own: small ops run faster there, and `produce` may block without holding up
    # a thread that something else needs.
    options.threading.private_threadpool_size = 1
    element = tf.autograph.experimental.do_not_convert(lambda _: produce())
    return tf.data.Dataset.counter().map(element).with_options(options)


def pulled(produce: Callable[[], Any], device: str) -> tf.data.Iterator:
    """An iterator over `on_demand`. It stays on the host, and `produce` runs on the device."""

    def on_device() -> Any:
        with tf.device(device):
            return produce()

    with tf.device("/CPU:0"):
        return iter(on_demand(on_device))


def from_host(produce: Callable[[], Any], like: Any) -> tf.data.Dataset:
    """`on_demand` for a Python function that returns arrays nested like the specs `like`."""
    specs = tf.nest.flatten(like)

    def element() -> Any:
        tensors = tf.numpy_function(
            lambda: tf.nest.flatten(produce()), [], [spec.dtype for spec in specs]
        )
        for tensor, spec in zip(tensors, specs, strict=True):
            tensor.set_shape(spec.shape)
        return tf.nest.pack_sequence_as(like, tensors)

    return on_demand(element)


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
