"""Deep Q-learning (Mnih and others, Nature 518, 2015), with double targets (arXiv 1509.06461) and
a dueling head (arXiv 1511.06581).

With several discrete parts, an action's value is the sum of one term for each part, so its maximum
is found part by part.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl import losses
from tfrl.config.settings import Config
from tfrl.data.transitions import Transitions
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import Optimizer
from tfrl.learning.targets import update_target
from tfrl.leaves import MASK
from tfrl.networks.heads import Head
from tfrl.networks.policy import PolicyNetwork
from tfrl.spaces import Spaces
from tfrl.types import Tensors


class QHead(Head):
    """A score for each choice and then, if `dueling`, the state's value. It explores by choosing
    at random, in each part, with a chance of `epsilon`.
    """

    def __init__(self, dueling: bool) -> None:
        super().__init__()
        self._dueling = dueling
        self.epsilon = self.add_weight((), "ones", trainable=False)

    def make_layer(self, size: int) -> keras.Layer:
        return super().make_layer(size + self._dueling)

    def act(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs[:, :-1] if self._dueling else outputs

    def explore(self, outputs: tf.Tensor, noise: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        # The highest of n Gumbel draws is Gumbel about log n, and says nothing of which one it was.
        # So the noise alone decides whether to explore, and holding it holds that too.
        parts = self.codec.parts
        highest = tf.reduce_max(self.codec.logits_by_part(noise, None), axis=-1)
        explores = tf.exp(-np.float32(parts) * tf.exp(-highest)) < self.epsilon.value
        explores = tf.gather(explores, np.repeat(np.arange(len(parts)), parts), axis=1)
        return tf.where(explores, noise, self.act(outputs))

    def log_prob(self, outputs: tf.Tensor, mask: tf.Tensor | None, action: tf.Tensor) -> tf.Tensor:
        codec, epsilon = self.codec, self.epsilon.value
        uniform = tf.nn.softmax(codec.logits_by_part(tf.zeros_like(self.act(outputs)), mask))
        by_chance = tf.gather(uniform, codec.split(action)[0], batch_dims=2)
        is_best = tf.cast(action == codec.choose(self.act(outputs), mask), tf.float32)
        return tf.reduce_sum(tf.math.log(epsilon * by_chance + (1 - epsilon) * is_best), axis=1)

    def q_value(self, outputs: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """The values `[N]` of actions `[N, parts]`."""
        taken, parts = self.codec.features(action), self.codec.parts
        if not self._dueling:
            return tf.reduce_sum(taken * outputs, axis=1)
        mean = np.repeat(1 / np.float32(parts), parts)
        return outputs[:, -1] + tf.reduce_sum((taken - mean) * outputs[:, :-1], axis=1)


class QNetwork(PolicyNetwork):
    def __init__(self, config: Config, spaces: Spaces) -> None:
        settings: Any = config.algorithm
        super().__init__(config, spaces, QHead(settings.dueling))

    def best_action(self, outputs: tf.Tensor, inputs: Tensors) -> tf.Tensor:
        return self.codec.choose(self.head.act(outputs), inputs.get(MASK))

    def value(self, inputs: Tensors, memory: Tensors) -> tf.Tensor:
        """That of the best action that the mask allows."""
        outputs, _ = self.step(inputs, memory)
        return self.head.q_value(outputs, self.best_action(outputs, inputs))


class DQN:
    make_policy = QNetwork

    def __init__(self, context: Context) -> None:
        self.context, self.settings, self.online = context, context.settings, context.policy
        self.target = QNetwork(context.config, context.spaces)
        update_target(self.target, self.online)
        self.optimizer = Optimizer(context, self.online)
        self.schedule_epsilon()

    def update(self, batch: Transitions) -> tf.Tensor:
        settings, counters, head = self.settings, self.context.counters, self.online.head
        targets = self.targets(batch)
        with tf.GradientTape() as tape:
            outputs, _ = self.online.step(batch.inputs, {}, noisy=True)
            q_values = head.q_value(outputs, batch.action)
            loss = losses.huber_loss(q_values, targets, batch.weight / batch.weight.shape[0])
        norm = self.optimizer.minimize(loss, tape)

        counters.every(
            settings.target_every, lambda: update_target(self.target, self.online, settings.tau)
        )
        self.schedule_epsilon()
        self.context.metrics.add(
            {
                "loss/critic": loss,
                "train/q_value": tf.reduce_mean(q_values),
                "train/epsilon": head.epsilon.value,
                "train/gradient_norm": norm,
                "train/learning_rate": self.optimizer.learning_rate(),
            }
        )
        return q_values - targets

    def schedule_epsilon(self) -> None:
        last, steps = self.settings.epsilon, self.settings.epsilon_steps
        left = tf.nn.relu(steps - tf.cast(self.context.counters.steps, tf.float32)) / max(steps, 1)
        self.online.head.epsilon.assign(last + (1 - last) * left)

    def targets(self, batch: Transitions) -> tf.Tensor:
        outputs = self.target.call(batch.next_inputs)
        chooser = self.online.call(batch.next_inputs) if self.settings.double else outputs
        action = self.online.best_action(chooser, batch.next_inputs)
        next_values = self.target.head.q_value(outputs, action)
        return batch.reward + batch.discount * tf.where(batch.terminated, 0.0, next_values)
