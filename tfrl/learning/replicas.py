"""Sharing the work of each gradient among several devices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfrl.config.sections import RunSettings
from tfrl.graphs import graph_function
from tfrl.learning.targets import update_target
from tfrl.types import Metrics

Gradients = tuple[list[tf.Tensor], Metrics]


class CriticFit(NamedTuple):
    """As a loss's metric, the explained variance. No sum over parts of a batch would give it."""

    values: tf.Tensor
    targets: tf.Tensor


class Replicas:
    """The optimiser and the network that acts stay on the first device, so checkpoints and exports
    are those of a single device. Each replica has a mirror of the network and a part of the batch.
    """

    def __init__(self, make_network: Callable[[], keras.Model], settings: RunSettings) -> None:
        self._strategy, self._jit = (
            tf.distribute.MirroredStrategy(settings.device_names),
            settings.jit,
        )
        with self._strategy.scope():
            self._mirror = make_network()

    def gradients(
        self, of: Callable[..., Gradients], network: keras.Model, batch: Any, weights: tf.Tensor
    ) -> Gradients:
        """`of(network, batch, weights)`. The weights span the whole batch, so the parts add up."""
        strategy, replicas = self._strategy, self._strategy.num_replicas_in_sync
        update_target(self._mirror, network)

        def part(context: tf.distribute.experimental.ValueContext) -> Any:
            index, width = context.replica_id_in_sync_group, weights.shape[1]
            columns = slice(index * width // replicas, (index + 1) * width // replicas)
            return tf.nest.map_structure(lambda rows: rows[:, columns], (batch, weights))

        compiled = graph_function(lambda *own: of(self._mirror, *own), jit=self._jit)
        parts = strategy.experimental_distribute_values_from_function(part)
        # Given the graph function itself, the strategy would compile all replicas as one.
        results = strategy.run(lambda *own: compiled(*own), parts)
        gradients, metrics = zip(*strategy.experimental_local_results(results), strict=True)
        return (
            [tf.add_n(each) for each in zip(*gradients, strict=True)],
            {name: _joined([own[name] for own in metrics]) for name in metrics[0]},
        )


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], CriticFit):
        return CriticFit(*(tf.concat(each, axis=1) for each in zip(*parts, strict=True)))
    return tf.add_n(parts)
