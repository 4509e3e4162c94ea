"""The network that acts: a normaliser, a torso and a head."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.leaves import MASK
from tfrl.networks.actions import ActionCodec
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.heads import Head, StochasticHead
from tfrl.networks.normalizers import ObservationNormalizer
from tfrl.networks.torso import EPISODE_START, PICKED, PREVIOUS_ACTION, PREVIOUS_REWARD, Torso
from tfrl.networks.user_layers import UserLayer
from tfrl.spaces import Spaces
from tfrl.types import Tensors

# Networks are built by a call on this many rows. With one, a layer that merges them would pass.
TRIAL_ROWS = 3


class Prediction(NamedTuple):
    distribution: ActionDistribution  # [T, B]
    entropy: tf.Tensor  # [T, B]
    values: tf.Tensor  # [T, B], from a network with a critic
    memory: Tensors  # after the last row


class PolicyNetwork(keras.Model):
    """Its inputs are raw: an observation's packs, any mask, and the context for memory."""

    def __init__(self, config: Config, spaces: Spaces, head: Head | None = None) -> None:
        super().__init__()
        self.settings, self.spaces, self.codec = config.network, spaces, ActionCodec(spaces)
        head = StochasticHead() if head is None else head
        self.normalizer = ObservationNormalizer(spaces, self.settings)
        self.actor_spaces = spaces.without(self.settings.critic_only)
        self.torso = Torso(spaces, self.settings, head.torso_gain, "policy")
        self.head = head
        head.attach(self)
        self.built = True
        outputs, _ = self.step(
            self.initial_inputs(TRIAL_ROWS), self.torso.initial_memory(TRIAL_ROWS)
        )
        self.output_size = outputs.shape[-1]
        head.check(outputs)

    def call(self, inputs: Tensors) -> tf.Tensor:
        """The head's outputs for inputs `[N, ...]`."""
        if self.torso.memory and PICKED not in inputs:
            raise ValueError("A policy with memory takes sequences: use unroll(inputs, memory)")
        return self.step(inputs, {})[0]

    def step(
        self, inputs: Tensors, memory: Tensors, steps: int = 1, noisy: bool = False
    ) -> tuple[tf.Tensor, Tensors]:
        """The head's outputs, and the memory after these inputs."""
        features, memory = self.torso.call(self.normalizer(inputs), memory, steps, noisy)
        return self.head.call(features, training=noisy), memory

    def unroll(self, inputs: Tensors, memory: Tensors) -> Prediction:
        """What the policy makes of a sequence `[T, B, ...]`, from the memory at its start."""
        flat, steps, unflatten = merge_time(inputs)
        outputs, memory = self.step(flat, memory, steps, noisy=True)
        distribution = self.head.distribution(unflatten(outputs), inputs.get(MASK))
        return Prediction(distribution, distribution.entropy(), None, memory)

    def value(self, inputs: Tensors, memory: Tensors) -> tf.Tensor:
        raise InputError("This run has no critic of the env's rewards, so it gives no value.")

    def context(self, action: tf.Tensor, reward: tf.Tensor, was_reset: tf.Tensor) -> Tensors:
        """The inputs that a step adds to the observation that it returned."""
        context = {EPISODE_START: was_reset} if self.torso.memory else {}
        if self.settings.previous_action:
            features = self.codec.features(action)
            context[PREVIOUS_ACTION] = tf.where(was_reset[:, None], 0.0, features)
        if self.settings.previous_reward:
            context[PREVIOUS_REWARD] = reward
        return context

    def initial_inputs(self, count: int) -> Tensors:
        blank = {name: tf.constant(x) for name, x in self.spaces.blank_inputs(count).items()}
        action, reward = tf.zeros([count, self.codec.size]), tf.zeros([count])
        return blank | self.context(action, reward, tf.ones([count], tf.bool))

    def initial_memory(self, count: int) -> Tensors:
        return self.torso.initial_memory(count)

    def user_layers(self) -> list[UserLayer]:
        return [layer for layer in self._flatten_layers() if isinstance(layer, UserLayer)]

    def dense_layers(self) -> list[keras.Layer]:
        """Those that `network.noisy` applies to."""
        return [self.head.layer, *reversed(self.torso.hidden)]


def merge_time(inputs: Tensors) -> tuple[Tensors, int, Callable[[tf.Tensor], tf.Tensor]]:
    """Inputs `[T, B, ...]` as `[T * B, ...]`, T, and a function that splits a result again."""
    steps, batch = next(iter(inputs.values())).shape[:2]
    flat = {name: tf.reshape(x, [steps * batch, *x.shape[2:]]) for name, x in inputs.items()}
    return flat, steps, lambda result: tf.reshape(result, [steps, batch, *result.shape[1:]])
