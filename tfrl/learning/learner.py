"""What every on-policy algorithm does around its loss."""

from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.data.rollout import Rollout
from tfrl.learning.counters import Counters, GraphMetrics
from tfrl.learning.optimizer import Optimizer, gradients_of
from tfrl.losses import step_weights
from tfrl.networks.layers import NoisyDense
from tfrl.networks.normalizers import Moments, RewardNormalizer
from tfrl.seeds import derive_seed
from tfrl.types import Metrics, State
from tfrl.variables import RandomStream


class Algorithm(Protocol):
    """A batch is any nest of tensors whose second axis runs over independent sequences."""

    def make_network(self) -> Any: ...

    def loss(self, network: Any, batch: Any, weights: tf.Tensor) -> tuple[tf.Tensor, Metrics]: ...

    def update(self, learner: "Learner", rollout: Rollout) -> None:
        """Make batches of a rollout, and call `learner.descend` on each."""


class NormalizerUpdate(NamedTuple):
    """What a rollout adds to the normalisers and to the step count."""

    observations: dict[str, Moments]
    returns: dict[str, Moments]
    steps: tf.Tensor


class Learner:
    def __init__(self, config: Config, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self.network = algorithm.make_network()
        self.policy = self.network.policy
        self.rewards = RewardNormalizer(config.algorithm)
        self.counters = Counters(config.run.steps)
        self.meter = GraphMetrics()
        self.random = RandomStream(derive_seed(config.run.seed, "updates"))
        self.optimizer = Optimizer(
            self.network.trainable_variables, config.optimizer, self.counters
        )
        self._resample_noise()

    def learn(self, rollout: Rollout) -> None:
        """One update."""
        rollout, seen = self.begin_update(rollout)
        self.algorithm.update(self, rollout)
        self.finish_update(seen)

    def descend(self, batch: Any, valid: tf.Tensor) -> Metrics:
        """One step of the optimiser on the mean loss over the `valid` steps of a batch."""
        gradients, metrics = self.gradients(batch, step_weights(valid))
        self.apply(gradients, metrics, tf.reduce_any(valid))
        return metrics

    def gradients(self, batch: Any, weights: tf.Tensor) -> tuple[list[tf.Tensor], Metrics]:
        return loss_gradients(self.algorithm, self.network, batch, weights)

    def apply(self, gradients: list[tf.Tensor], metrics: Metrics, any_valid: tf.Tensor) -> None:
        def step() -> None:
            rate = self.optimizer.learning_rate()
            norm = self.optimizer.apply(gradients)
            self.meter.add(metrics | {"train/gradient_norm": norm, "train/learning_rate": rate})

        # Adam moves even on a gradient of zero, so an empty batch must not reach it.
        tf.cond(any_valid, step, lambda: None)

    def begin_update(self, rollout: Rollout) -> tuple[Rollout, NormalizerUpdate]:
        """The rollout with its rewards scaled for learning, and what it adds to the statistics."""
        seen = NormalizerUpdate(
            self.policy.normalizer.moments(rollout.inputs, rollout.valid),
            self.rewards.moments(rollout.running_return, rollout.valid),
            tf.math.count_nonzero(rollout.valid),
        )
        self.rewards.update(seen.returns)
        return rollout._replace(reward=self.rewards(rollout.reward)), seen

    def finish_update(self, seen: NormalizerUpdate) -> None:
        """These change how the policy acts, so they wait until its rollout has been replayed."""
        self.policy.normalizer.update(seen.observations)
        self._resample_noise()
        self.counters.steps.assign_add(seen.steps)
        self.counters.updates.assign_add(1)

    def networks(self) -> State:
        return self.network.state() | {"reward_scaler": self.rewards.state()}

    def state(self) -> State:
        return {
            "networks": self.networks(),
            "optimizer": self.optimizer.state(),
            "clock": self.counters.state(),
            "random": self.random.counter,
        }

    def _resample_noise(self) -> None:
        for layer in self.network._flatten_layers():
            if isinstance(layer, NoisyDense):
                layer.resample(self.random.take()[0])


def loss_gradients(
    algorithm: Algorithm, network: keras.Model, batch: Any, weights: tf.Tensor
) -> tuple[list[tf.Tensor], Metrics]:
    with tf.GradientTape() as tape:
        loss, metrics = algorithm.loss(network, batch, weights)
    return gradients_of(tape, loss, network.trainable_variables), metrics | {"loss/total": loss}
