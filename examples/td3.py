"""Twin delayed deep deterministic policy gradient (arXiv 1802.09477, algorithm 1).

    tfrl train --algo td3:TD3 --env Pendulum-v1 --steps 2e4    # from this file's folder

Actions span [-1, 1] here, whatever the env's bounds are, so the noises are in those units.
"""

import keras
import tensorflow as tf
from pydantic import NonNegativeFloat, PositiveInt

from tfrl import extend, losses


class DeterministicHead(extend.Head):
    """One action for each observation, and Gaussian noise around it to explore."""

    def __init__(self, spread):
        super().__init__()
        self.spread = spread

    def make_layer(self, size):
        return keras.layers.Dense(size, "tanh")

    def explore(self, action, noise, seed):
        return tf.clip_by_value(action + self.spread * noise, -1.0, 1.0)


class TD3:
    class Settings(extend.OffPolicySettings):
        supports = {"continuous", "critic", "memory", "n_steps"}
        prefers = {"optimizer.learning_rate": 1e-3}

        exploration_noise: NonNegativeFloat = 0.1
        target_noise: NonNegativeFloat = 0.2
        target_noise_clip: NonNegativeFloat = 0.5
        policy_delay: PositiveInt = 2

    @staticmethod
    def make_policy(config, spaces):
        head = DeterministicHead(config.algorithm.exploration_noise)
        return extend.PolicyNetwork(config, spaces, head)

    def __init__(self, context):
        self.context, self.settings = context, context.settings
        self.actor = context.policy
        self.critics = extend.TwinCritics(self.actor)
        self.target_actor = self.make_policy(context.config, context.spaces)
        self.target_critics = extend.TwinCritics(self.actor)
        self.update_targets(tau=1.0)
        self.actor_optimizer = extend.Optimizer(context, self.actor)
        self.critic_optimizer = extend.Optimizer(context, self.critics)

    def update(self, batch):
        errors = self.update_critics(batch)
        is_due = self.context.counters.updates % self.settings.policy_delay == 0
        tf.cond(is_due, lambda: self.update_actor(batch), lambda: None)
        return errors

    def update_critics(self, batch):
        settings, limit = self.settings, self.settings.target_noise_clip
        noise = tf.random.stateless_normal(batch.action.shape, self.context.random.take()[0])
        noise = tf.clip_by_value(settings.target_noise * noise, -limit, limit)
        next_action = tf.clip_by_value(self.target_actor(batch.next_inputs) + noise, -1.0, 1.0)
        next_value = tf.reduce_min(self.target_critics(batch.next_inputs, next_action), axis=0)
        targets = batch.reward + batch.discount * tf.where(batch.terminated, 0.0, next_value)

        with tf.GradientTape() as tape:
            values = self.critics(batch.inputs, batch.action)
            loss = losses.value_loss(values, targets, batch.weight / settings.batch_size)
        self.critic_optimizer.minimize(loss, tape)
        self.context.metrics.add({"loss/critic": loss, "train/q_value": tf.reduce_mean(values)})
        return values[0] - targets

    def update_actor(self, batch):
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(self.value(batch.inputs))
        self.actor_optimizer.minimize(loss, tape)
        self.context.metrics.add({"loss/policy": loss})
        self.update_targets(self.settings.tau)

    def update_targets(self, tau):
        extend.update_target(self.target_actor, self.actor, tau)
        extend.update_target(self.target_critics, self.critics, tau)

    def value(self, inputs):
        return self.critics(inputs, self.actor(inputs))[0]
