"""A learner that shares the work of each gradient among several devices."""

from typing import Any

import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.graphs import graph_function
from tfrl.learning.learner import Algorithm, Learner, loss_gradients
from tfrl.types import Metrics

# A ratio does not add up over the parts of a batch as the means do, so it is averaged.
_RATIOS = ("train/explained_variance",)


class MirroredLearner(Learner):
    """The optimiser and the network that acts stay on the first device, so checkpoints and exports
    are those of a single device. Each replica has a mirror of the network and a part of the batch.
    """

    def __init__(self, config: Config, algorithm: Algorithm, devices: list[str]) -> None:
        super().__init__(config, algorithm)
        self._strategy = tf.distribute.MirroredStrategy(devices)
        with self._strategy.scope():
            self._mirror = algorithm.make_network()
        self._part_gradients = graph_function(
            lambda batch, weights: loss_gradients(algorithm, self._mirror, batch, weights),
            jit=config.run.jit,
        )

    def gradients(self, batch: Any, weights: tf.Tensor) -> tuple[list[tf.Tensor], Metrics]:
        """`weights` already divide by the valid steps of the whole batch, so the parts add up."""
        strategy, replicas = self._strategy, self._strategy.num_replicas_in_sync
        mirrors, originals = (tf.nest.flatten(n.state()) for n in (self._mirror, self.network))
        for mirror, original in zip(mirrors, originals, strict=True):
            mirror.assign(original)

        def part(context: tf.distribute.experimental.ValueContext) -> Any:
            index, width = context.replica_id_in_sync_group, weights.shape[1]
            columns = slice(index * width // replicas, (index + 1) * width // replicas)
            return tf.nest.map_structure(lambda rows: rows[:, columns], (batch, weights))

        parts = strategy.experimental_distribute_values_from_function(part)
        gradients, metrics = tf.nest.map_structure(
            lambda each: tf.add_n(strategy.experimental_local_results(each)),
            # Given the graph function itself, the strategy would compile all replicas as one.
            strategy.run(lambda *own: self._part_gradients(*own), parts),
        )
        return gradients, {k: v / replicas if k in _RATIOS else v for k, v in metrics.items()}
