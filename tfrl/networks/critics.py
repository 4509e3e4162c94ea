"""Twin action-value networks."""

import math

import keras
import tensorflow as tf

from tfrl.config.settings import NetworkSettings
from tfrl.envs.steps import State
from tfrl.envs.vector import Tensors
from tfrl.networks.actions import join_last
from tfrl.networks.encoders import Encoder
from tfrl.networks.layers import MLP, dense, numbered
from tfrl.networks.policy import PolicyNetwork


class TwinCritics(keras.Model):
    """Two critics on one encoder. They read an action's reals and score each joint choice."""

    def __init__(self, settings: NetworkSettings, policy: PolicyNetwork) -> None:
        super().__init__()
        self.encoder = Encoder(policy.spaces.observations, settings.encoder)
        self.bodies = [MLP(settings, gain=None) for _ in range(2)]
        self.heads = [dense(settings, math.prod(policy.codec.parts), gain=None) for _ in range(2)]
        self.built = True
        self.call(policy.scaled(policy.initial_inputs(1)), tf.zeros([1, policy.codec.real_size]))

    def call(self, scaled: Tensors, reals: tf.Tensor) -> tf.Tensor:
        """Values `[2, N, joint choices]`."""
        features = join_last([self.encoder(scaled), reals])
        twins = zip(self.bodies, self.heads, strict=True)
        return tf.stack([head(body(features)) for body, head in twins])

    def state(self) -> State:
        twins = enumerate(zip(self.bodies, self.heads, strict=True))
        return {"encoder": self.encoder.state()} | {
            str(index): numbered([*body.weights, *head.weights]) for index, (body, head) in twins
        }
