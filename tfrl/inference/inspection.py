"""Looking inside a run's policy: its values, its probabilities, and its Keras model."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfrl.errors import InputError
from tfrl.inference.keras_model import to_keras
from tfrl.inference.signatures import Signature, on_raw_inputs
from tfrl.learning.agent import Agent
from tfrl.leaves import MASK
from tfrl.networks.actions import FORBIDDEN
from tfrl.networks.policy import PolicyNetwork
from tfrl.types import Tensors

ACTION = "action_vector"


@dataclasses.dataclass
class Inspector:
    """Each part is made when it is first used. The functions take one row of each input."""

    network: PolicyNetwork
    make_network: Callable[[], PolicyNetwork]  # a copy, for the user to keep
    make_agent: Callable[[], Agent]
    is_live: bool = False  # whether the weights still change
    _keras_model: keras.Model | None = None

    @functools.cached_property
    def value(self) -> Signature:
        agent = self.make_agent()

        def value(inputs: Tensors, memory: Tensors) -> Tensors:
            return {"value": agent.value(inputs, memory)}

        self._agent = agent  # a traced function does not keep its variables alive
        return on_raw_inputs(value, agent.policy, agent.policy.spaces, rows=1)

    @functools.cached_property
    def log_prob(self) -> Signature:
        network = self.network

        def log_prob(inputs: Tensors, memory: Tensors, **given: tf.Tensor) -> Tensors:
            outputs, _ = network.step(inputs, memory)
            try:
                found = network.head.log_prob(outputs, inputs.get(MASK), given[ACTION])
            except NotImplementedError as error:
                raise InputError(f"This policy has no log_prob: its head {error}.") from None
            return {"log_prob": tf.where(found < FORBIDDEN / 2, -math.inf, found)}

        action: Any = {ACTION: tf.TensorSpec([1, network.codec.size], name=ACTION)}
        return on_raw_inputs(log_prob, network, network.actor_spaces, rows=1, **action)

    @property
    def keras_model(self) -> keras.Model:
        if self._keras_model is None or self.is_live:
            self._keras_model = to_keras(self.make_network())
        return self._keras_model
