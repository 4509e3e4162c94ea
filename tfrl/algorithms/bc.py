"""Behaviour cloning: the policy under which the logged actions are most likely."""

import tensorflow as tf

from tfrl.data.transitions import Transitions
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import Optimizer
from tfrl.leaves import MASK
from tfrl.networks.policy import PolicyNetwork


class BC:
    make_policy = PolicyNetwork

    def __init__(self, context: Context) -> None:
        self.context, self.settings, self.actor = context, context.settings, context.policy
        self.actor_optimizer = Optimizer(context, self.actor)

    def update(self, batch: Transitions) -> None:
        with tf.GradientTape() as tape:
            loss = self.loss(batch)
        self.context.metrics.add(
            {
                "loss/policy": loss,
                "train/gradient_norm": self.actor_optimizer.minimize(loss, tape),
                "train/learning_rate": self.actor_optimizer.learning_rate(),
            }
        )

    def loss(self, batch: Transitions) -> tf.Tensor:
        outputs = self.actor.call(batch.inputs)
        distribution = self.actor.head.distribution(outputs, batch.inputs.get(MASK))
        log_probs = distribution.smoothed_log_prob(batch.action, self.settings.smoothing)
        return -tf.reduce_mean(batch.weight * log_probs)
