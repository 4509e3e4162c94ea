"""Sharing the work of each gradient among several devices."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfrl.config.sections import RunSettings
from tfrl.graphs import graph_function
from tfrl.learning.targets import update_target
from tfrl.types import Metrics

Gradients = tuple[list[tf.Tensor], Metrics]

# A ratio does not add up over the parts of a batch as the means do, so it is averaged.
_RATIOS = ("train/explained_variance",)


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
        gradients, metrics = tf.nest.map_structure(
            lambda each: tf.add_n(strategy.experimental_local_results(each)),
            # Given the graph function itself, the strategy would compile all replicas as one.
            strategy.run(lambda *own: compiled(*own), parts),
        )
        return gradients, {k: v / replicas if k in _RATIOS else v for k, v in metrics.items()}
