"""The body of a network: encoders, dense layers and then memory."""

import keras
import tensorflow as tf

from tfrl.config.sections import NetworkSettings
from tfrl.networks.actions import join_last
from tfrl.networks.encoders import Encoder
from tfrl.networks.layers import activate, dense
from tfrl.networks.recurrence import Memory
from tfrl.spaces import Spaces
from tfrl.types import Tensors

# Inputs that a network with memory takes besides the observation.
EPISODE_START = "episode_start"
PREVIOUS_ACTION = "previous_action"
PREVIOUS_REWARD = "previous_reward"
# In a batch of B replayed sequences, laid end to end: the times `[B, K]` whose results are wanted.
PICKED = "picked"


class Torso(keras.Layer):
    """`role` is `policy` or `value`, and keys this torso's state in a dict of memories."""

    def __init__(
        self, spaces: Spaces, settings: NetworkSettings, gain: float | None, role: str
    ) -> None:
        super().__init__()
        self._role, self._settings = role, settings
        self.encoder = Encoder(spaces, settings, settings.critic_only if role == "policy" else ())
        self.hidden = [dense(settings, n, gain) for n in settings.hidden]
        has_memory = settings.memory != "none"
        self.memory = Memory(settings.memory, settings.memory_size) if has_memory else None
        self.built = True

    def call(
        self, inputs: Tensors, memory: Tensors, steps: int = 1, noisy: bool = False
    ) -> tuple[tf.Tensor, Tensors]:
        """Features `[steps * B, ...]` of scaled inputs in time-major order, and the new memory."""
        features = self.encoder.call(inputs)
        for layer in self.hidden:
            features = activate(layer(features, training=noisy), self._settings)
        if self.memory is None:
            return features, {}
        if PICKED in inputs:
            return recall(self.memory, features, inputs), {}
        features = with_context(features, inputs)
        features, state = self.memory(
            features, memory[self._role], inputs[EPISODE_START], steps=steps
        )
        return features, {self._role: state}

    def initial_memory(self, count: int) -> Tensors:
        return {self._role: tf.zeros([1, count, self.memory.state_size])} if self.memory else {}


def with_context(features: tf.Tensor, inputs: Tensors) -> tf.Tensor:
    """What the memory reads."""
    pieces = [features]
    if PREVIOUS_ACTION in inputs:
        pieces.append(inputs[PREVIOUS_ACTION])
    if PREVIOUS_REWARD in inputs:
        pieces.append(inputs[PREVIOUS_REWARD])
    return join_last(pieces)


def recall(memory: Memory, features: tf.Tensor, inputs: Tensors) -> tf.Tensor:
    """What a memory holds at the picked times of replayed sequences, which it starts blank."""
    count = inputs[PICKED].shape[0]
    steps = features.shape[0] // count
    features = _transposed(with_context(features, inputs), count)
    starts, blank = (
        _transposed(inputs[EPISODE_START], count),
        tf.zeros([1, count, memory.state_size]),
    )
    return picked(_transposed(memory(features, blank, starts, steps=steps)[0], steps), inputs)


def picked(features: tf.Tensor, inputs: Tensors) -> tf.Tensor:
    """Of features `[B * T, width]`, those `[B * K, width]` at the picked times."""
    count = inputs[PICKED].shape[0]
    firsts = features.shape[0] // count * tf.range(count)
    return tf.gather(features, tf.reshape(firsts[:, None] + inputs[PICKED], [-1]))


def _transposed(rows: tf.Tensor, outer: int) -> tf.Tensor:
    """From `[outer * inner, ...]` to `[inner * outer, ...]`."""
    grid = tf.reshape(rows, [outer, rows.shape[0] // outer, -1])
    return tf.reshape(tf.transpose(grid, [1, 0, 2]), rows.shape)
