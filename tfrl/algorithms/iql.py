"""Implicit Q-learning (arXiv 2110.06169): cloning that favours the actions that did well.

No critic is ever asked about an action that is not in the data.
"""

import tensorflow as tf

from tfrl import losses
from tfrl.algorithms.bc import BC
from tfrl.data.transitions import Transitions
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import Optimizer
from tfrl.learning.targets import update_target
from tfrl.networks.critics import StateValue, TwinCritics
from tfrl.types import Tensors

_MOST_WEIGHT = 100.0


class IQL(BC):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.critics = TwinCritics(self.actor, by_choice=False)
        self.targets = TwinCritics(self.actor, by_choice=False)
        update_target(self.targets, self.critics)
        self.state_value = StateValue(self.actor)
        self.critic_optimizer = Optimizer(context, self.critics)
        self.value_optimizer = Optimizer(context, self.state_value)

    def update(self, batch: Transitions) -> None:
        settings, shares = self.settings, batch.weight / batch.weight.shape[0]
        q_values = tf.reduce_min(self.targets.call(batch.inputs, batch.action), axis=0)
        with tf.GradientTape() as tape:
            values = self.value(batch.inputs)
            value_loss = losses.expectile_loss(values, q_values, shares, settings.expectile)
        self.value_optimizer.minimize(value_loss, tape)

        next_values = tf.where(batch.terminated, 0.0, self.value(batch.next_inputs))
        targets = batch.reward + batch.discount * next_values
        with tf.GradientTape() as tape:
            critic_loss = losses.value_loss(
                self.critics.call(batch.inputs, batch.action), targets, shares
            )
        self.critic_optimizer.minimize(critic_loss, tape)
        update_target(self.targets, self.critics, settings.tau)

        weights = self.weights(q_values - values, targets - q_values, shares)
        super().update(batch._replace(weight=weights))
        self.context.metrics.add(
            {
                "loss/value": value_loss,
                "loss/critic": critic_loss,
                "train/q_value": tf.reduce_mean(q_values),
            }
        )

    def value(self, inputs: Tensors) -> tf.Tensor:
        return self.state_value.call(inputs)

    def weights(self, advantages: tf.Tensor, errors: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
        """Advantages count by their spread, which has the rewards' units, and by the critics'
        errors, so that where chance decides the rewards this comes close to cloning.
        """
        noise = losses.mean(tf.square(2 * errors), shares)
        spread = tf.sqrt(losses.variance(advantages, shares) + noise)
        scaled = tf.math.divide_no_nan(advantages - losses.mean(advantages, shares), spread)
        return tf.minimum(tf.exp(self.settings.advantage_weight * scaled), _MOST_WEIGHT)
