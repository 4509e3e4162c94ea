"""REINFORCE (Williams, 1992): the policy gradient from whole episodes, with no critic."""

from typing import NamedTuple

import tensorflow as tf

from tfrl import losses
from tfrl.data.minibatches import mean_over_minibatches
from tfrl.data.rollout import Rollout
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import Optimizer
from tfrl.networks.policy import PolicyNetwork
from tfrl.returns import discounted_returns
from tfrl.types import Metrics, Tensors


class Batch(NamedTuple):
    inputs: Tensors
    memory: Tensors
    action: tf.Tensor
    returns: tf.Tensor
    valid: tf.Tensor


class Reinforce:
    make_policy = PolicyNetwork

    def __init__(self, context: Context) -> None:
        self.settings, self.random = context.settings, context.random
        self.optimizer = Optimizer(context, context.policy)

    def update(self, rollout: Rollout) -> None:
        settings = self.settings
        no_values = tf.zeros([rollout.reward.shape[0] + 1, rollout.reward.shape[1]])
        returns = discounted_returns(
            rollout.reward, no_values, rollout.terminated, rollout.truncated, settings.gamma
        )
        returns = losses.standardize(returns, losses.step_weights(rollout.valid))
        batch = Batch(rollout.acted_on, rollout.memory, rollout.action, returns, rollout.valid)

        def sgd_step(minibatch: Batch) -> tf.Tensor:
            return self.optimizer.sgd_step(self.loss, minibatch, minibatch.valid)["loss/total"]

        mean_over_minibatches(sgd_step, batch, settings.minibatches, self.random.take()[0])

    def loss(
        self, network: PolicyNetwork, batch: Batch, weights: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        distribution, entropies, _, _ = network.unroll(batch.inputs, batch.memory)
        log_probs = distribution.log_prob(batch.action)
        policy_loss = losses.policy_gradient_loss(log_probs, batch.returns, weights)
        entropy = losses.mean(entropies, weights)
        loss = policy_loss - self.settings.entropy_weight * entropy
        return loss, {"loss/policy": policy_loss, "loss/entropy": entropy}
