"""PPO with one more term in its loss: a cost on doing anything but a default action.

    tfrl train --algo examples/habit.py:HabitPPO --env Taxi-v4 --set algorithm.habit=4

Where actions earn the same, the policy keeps to its habit, as an operator might want.
"""

import tensorflow as tf
from pydantic import NonNegativeFloat, NonNegativeInt

from tfrl import extend, losses


class HabitPPO(extend.PPO):
    class Settings(extend.PPO.Settings):
        supports = extend.PPO.Settings.supports - {"continuous"}

        habit: NonNegativeInt = 0  # an index from zero, in each discrete part of the action
        habit_weight: NonNegativeFloat = 0.1

    def loss(self, network, batch, weights):
        loss, metrics = super().loss(network, batch, weights)
        distribution = network.unroll(batch.inputs, batch.memory).distribution
        habit = tf.fill(batch.action.shape, float(self.settings.habit))
        # Where a mask forbids the habit, its chance is zero, and so is this term's gradient.
        straying = losses.mean(1 - tf.exp(distribution.log_prob(habit)), weights)
        return loss + self.settings.habit_weight * straying, metrics | {"loss/straying": straying}
