"""What every on-policy algorithm does around its loss."""

from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from tfrl.agents.counters import Clock, Meter, Metrics
from tfrl.agents.optimizer import Optimizer, gradients_of
from tfrl.config.settings import Config
from tfrl.envs.steps import State
from tfrl.experience.rollout import Rollout
from tfrl.losses import step_weights
from tfrl.networks.layers import NoisyDense
from tfrl.networks.scaling import Moments, RewardScaler
from tfrl.seeds import derive_seed
from tfrl.variables import RandomStream


class Algorithm(Protocol):
    """A batch is any nest of tensors whose second axis runs over independent sequences."""

    def make_network(self) -> Any: ...

    def loss(self, network: Any, batch: Any, weights: tf.Tensor) -> tuple[tf.Tensor, Metrics]: ...

    def update(self, learner: "Learner", rollout: Rollout) -> None:
        """Make batches of a rollout, and call `learner.descend` on each."""


class Seen(NamedTuple):
    """What a rollout adds to the normalisers and to the step count."""

    observations: dict[str, Moments]
    returns: dict[str, Moments]
    steps: tf.Tensor


class Learner:
    def __init__(self, config: Config, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self.network = algorithm.make_network()
        self.policy = self.network.policy
        self.rewards = RewardScaler(config.algorithm)
        self.clock = Clock(config.run.steps)
        self.meter = Meter()
        self.random = RandomStream(derive_seed(config.run.seed, "updates"))
        self.optimizer = Optimizer(self.network.trainable_variables, config.optimizer, self.clock)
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

    def begin_update(self, rollout: Rollout) -> tuple[Rollout, Seen]:
        """The rollout with its rewards scaled for learning, and what it adds to the statistics."""
        seen = Seen(
            self.policy.scaler.moments(rollout.inputs, rollout.valid),
            self.rewards.moments(rollout.running_return, rollout.valid),
            tf.math.count_nonzero(rollout.valid),
        )
        self.rewards.absorb(seen.returns)
        return rollout._replace(reward=self.rewards(rollout.reward)), seen

    def finish_update(self, seen: Seen) -> None:
        """These change how the policy acts, so they wait until its rollout has been replayed."""
        self.policy.scaler.absorb(seen.observations)
        self._resample_noise()
        self.clock.steps.assign_add(seen.steps)
        self.clock.updates.assign_add(1)

    def networks(self) -> State:
        return self.network.state() | {"reward_scaler": self.rewards.state()}

    def state(self) -> State:
        return {
            "networks": self.networks(),
            "optimizer": self.optimizer.state(),
            "clock": self.clock.state(),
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
