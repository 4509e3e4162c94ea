"""REINFORCE (Williams, 1992): the policy gradient from whole episodes, with no critic."""

from typing import NamedTuple

import tensorflow as tf

from tfrl import losses
from tfrl.config.algorithms import ReinforceSettings
from tfrl.config.settings import Config
from tfrl.data.minibatches import pick, shuffled_minibatches
from tfrl.data.rollout import Rollout
from tfrl.graphs import repeat
from tfrl.learning.learner import Learner
from tfrl.networks.policy import PolicyNetwork
from tfrl.returns import discounted_returns
from tfrl.spaces import Spaces
from tfrl.types import Metrics, Tensors


class Batch(NamedTuple):
    inputs: Tensors
    memory: Tensors
    action: tf.Tensor
    returns: tf.Tensor
    valid: tf.Tensor


class Reinforce:
    def __init__(self, config: Config, spaces: Spaces) -> None:
        assert isinstance(config.algorithm, ReinforceSettings)
        self._config, self._settings, self._spaces = config, config.algorithm, spaces

    def make_network(self) -> PolicyNetwork:
        return PolicyNetwork(self._config, self._spaces)

    def update(self, learner: Learner, rollout: Rollout) -> None:
        settings = self._settings
        no_values = tf.zeros([rollout.reward.shape[0] + 1, rollout.reward.shape[1]])
        returns = discounted_returns(
            rollout.reward, no_values, rollout.terminated, rollout.truncated, settings.gamma
        )
        returns = losses.standardize(returns, losses.step_weights(rollout.valid))
        batch = Batch(rollout.acted_on, rollout.memory, rollout.action, returns, rollout.valid)
        minibatches = shuffled_minibatches(
            batch, settings.minibatches, learner.random.take()[0], sequences=bool(rollout.memory)
        )

        def descend(index: tf.Tensor, nothing: tuple[()]) -> tuple[()]:
            minibatch = pick(minibatches, index)
            learner.descend(minibatch, minibatch.valid)
            return nothing

        repeat(settings.minibatches, descend, ())

    def loss(
        self, network: PolicyNetwork, batch: Batch, weights: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        distribution = network.unroll(batch.inputs, batch.memory)
        log_probs = distribution.log_prob(batch.action)
        policy_loss = losses.policy_gradient_loss(log_probs, batch.returns, weights)
        entropy = losses.mean(distribution.entropy(), weights)
        loss = policy_loss - self._settings.entropy_weight * entropy
        return loss, {"loss/policy": policy_loss, "loss/entropy": entropy}
