"""An env written in TensorFlow ops, so that collecting and updating compile into one program.

tfrl train --algo ppo --env examples/point_mass.py:PointMass --set env.backend=graph
"""

import tensorflow as tf
from gymnasium import spaces

import tfrl


class PointMass(tfrl.GraphEnv):
    """Steer a point to the origin. Its state, which is also its observation, is its position."""

    observation_space = spaces.Box(-2, 2, (2,))
    action_space = spaces.Box(-1, 1, (2,))
    max_episode_steps = 50

    def reset(self, count: int, seed: tf.Tensor) -> tf.Tensor:
        return tf.random.stateless_uniform([count, 2], seed, -2.0, 2.0)

    def step(
        self, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        position = tf.clip_by_value(state + 0.2 * action, -2.0, 2.0)
        distance = tf.norm(position, axis=1)
        return position, -distance, distance < 0.1
