"""The network that acts, with everything that it needs to take raw observations."""

from collections.abc import Callable

import keras
import tensorflow as tf

from tfrl.config.algorithms import OffPolicySettings
from tfrl.config.inputs import is_normalized
from tfrl.config.settings import Config
from tfrl.networks.actions import ActionCodec, split_last
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.layers import TORSO_GAIN, dense, numbered
from tfrl.networks.normalizers import ObservationNormalizer
from tfrl.networks.torso import EPISODE_START, PREVIOUS_ACTION, PREVIOUS_REWARD, Torso
from tfrl.spaces import MASK, Spaces
from tfrl.types import State, Tensors


class PolicyNetwork(keras.Model):
    """Off-policy algorithms get a tanh-Gaussian whose spread depends on the observation."""

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__()
        settings = self._settings = config.network
        self.spaces = spaces
        self.codec = codec = ActionCodec(spaces)
        self.squashed = isinstance(config.algorithm, OffPolicySettings)
        normalized = {leaf.name for leaf in spaces.observations if is_normalized(leaf, settings)}
        self.normalizer = ObservationNormalizer(spaces.observations, normalized)
        self.torso = Torso(spaces, settings, None if self.squashed else TORSO_GAIN, "policy")
        self.parameter_size = codec.feature_size + self.squashed * codec.continuous_size
        self.head = dense(settings, self.parameter_size, None if self.squashed else 0.01)
        if codec.continuous_size and not self.squashed:
            start = keras.initializers.Constant(settings.log_std_init)
            self.log_std = self.add_weight(shape=(codec.continuous_size,), initializer=start)
        self.built = True
        self.call(self.initial_inputs(1), memory=self.initial_memory(1))

    @property
    def policy(self) -> "PolicyNetwork":
        return self

    def call(
        self, inputs: Tensors, *, memory: Tensors, steps: int = 1, noisy: bool = False
    ) -> tuple[tf.Tensor, Tensors]:
        """The parameters of the action distribution, and the memory after these inputs."""
        features, memory = self.torso.call(
            self.scaled(inputs), memory=memory, steps=steps, noisy=noisy
        )
        return self.head(features, noisy=noisy), memory

    def unroll(self, inputs: Tensors, memory: Tensors) -> ActionDistribution:
        """The distributions of a sequence `[T, B, ...]`, from the memory at its start."""
        flat, steps, unflatten = merge_time(inputs)
        parameters, _ = self.call(flat, memory=memory, steps=steps, noisy=True)
        return self.distribution(unflatten(parameters), inputs)

    def distribution(self, parameters: tf.Tensor, inputs: Tensors) -> ActionDistribution:
        codec = self.codec
        sizes = [sum(codec.parts), codec.continuous_size, self.parameter_size - codec.feature_size]
        logits, mean, log_std = split_last(parameters, sizes)
        if self.squashed:
            log_std = tf.clip_by_value(log_std, -20.0, 2.0)
        elif codec.continuous_size:
            log_std = tf.convert_to_tensor(self.log_std)
        return ActionDistribution(codec, logits, mean, log_std, inputs.get(MASK), self.squashed)

    def scaled(self, inputs: Tensors) -> Tensors:
        return inputs | self.normalizer(inputs)

    def context(self, action: tf.Tensor, reward: tf.Tensor, was_reset: tf.Tensor) -> Tensors:
        """The inputs that a step adds to the observation that it returned."""
        context = {EPISODE_START: was_reset} if self.torso.memory else {}
        if self._settings.previous_action:
            context[PREVIOUS_ACTION] = tf.where(
                was_reset[:, None], 0.0, self.codec.features(action)
            )
        if self._settings.previous_reward:
            context[PREVIOUS_REWARD] = reward
        return context

    def initial_inputs(self, count: int) -> Tensors:
        blank = {name: tf.constant(x) for name, x in self.spaces.blank_inputs(count).items()}
        action, reward = tf.zeros([count, self.codec.size]), tf.zeros([count])
        return blank | self.context(action, reward, tf.ones([count], tf.bool))

    def initial_memory(self, count: int) -> Tensors:
        return self.torso.initial_memory(count)

    def state(self) -> State:
        state = {
            "scaler": self.normalizer.state(),
            "trunk": self.torso.state(),
            "head": numbered(self.head.weights),
        }
        if hasattr(self, "log_std"):
            state["log_std"] = self.log_std.value
        return {"policy": state}


def merge_time(inputs: Tensors) -> tuple[Tensors, int, Callable[[tf.Tensor], tf.Tensor]]:
    """Inputs `[T, B, ...]` as `[T * B, ...]`, T, and a function that splits a result again."""
    steps, batch = next(iter(inputs.values())).shape[:2]
    flat = {name: tf.reshape(x, [steps * batch, *x.shape[2:]]) for name, x in inputs.items()}
    return flat, steps, lambda result: tf.reshape(result, [steps, batch, *result.shape[1:]])
