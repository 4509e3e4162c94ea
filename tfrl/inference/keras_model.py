"""A policy as a functional model of Keras's own layers and ops, which loads without tfrl."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfrl.blame import blamed_on
from tfrl.inference.signatures import input_rows, next_state, packed_inputs, split_state
from tfrl.leaves import MASK
from tfrl.networks.actions import ActionCodec, join_last, split_last
from tfrl.networks.layers import NoisyDense, activate
from tfrl.networks.policy import PolicyNetwork
from tfrl.networks.recurrence import Memory
from tfrl.networks.torso import with_context


def to_keras(network: PolicyNetwork) -> keras.Model:
    """It has the tensors of `serving_default`, in dicts where there are several."""
    rows = input_rows(network, network.actor_spaces)
    given = {key: keras.Input(shape, dtype=dtype, name=key) for key, (shape, dtype) in rows.items()}
    inputs, torso, head = packed_inputs(network.spaces, given), network.torso, network.head
    inputs = network.normalizer(inputs)
    features, memory = torso.encoder.call(inputs), []
    for layer in torso.hidden:
        features = activate(_without_noise(layer)(features), network.settings)
    if torso.memory:
        state = split_state(network, inputs)
        memory = _remember(torso.memory, with_context(features, inputs), state)
        features = memory[0]
    with blamed_on(f"The head {type(head).__name__}, which must use keras.ops to act,"):
        scored = head.act(_without_noise(head.layer)(features))
    action = _choose(network.codec, scored, inputs.get(MASK))
    outputs = network.codec.to_env(action) | next_state(network, action, memory)
    return keras.Model(_bare_if_alone(given), _bare_if_alone(outputs), name="policy")


def _without_noise(layer: keras.Layer) -> keras.Layer:
    if not isinstance(layer, NoisyDense):
        return layer
    return _dense([layer.kernel, layer.bias])


def _remember(memory: Memory, features: Any, state: Any) -> list[Any]:
    parts = split_last(state, [memory.size] * (memory.state_size // memory.size))
    return memory.cell(memory.from_input(features), _dense([memory.from_state])(parts[0]), *parts)


def _dense(weights: list[keras.Variable]) -> keras.Layer:
    width, units = weights[0].shape
    layer = keras.layers.Dense(units, use_bias=len(weights) > 1)
    layer.build((None, width))
    layer.set_weights([weight.numpy() for weight in weights])
    return layer


def _choose(codec: ActionCodec, outputs: Any, mask: Any) -> Any:
    *scores, continuous = split_last(outputs, [*codec.parts, codec.continuous_size])
    best, start = [], 0
    for part, count in zip(scores, codec.parts, strict=True):
        if mask is not None and start < mask.shape[1]:
            part = ops.where(mask[:, start : start + count], part, float(np.finfo(np.float32).min))
        best.append(ops.cast(ops.argmax(part, axis=-1, keepdims=True), "float32"))
        start += count
    return join_last([*best, continuous])


def _bare_if_alone(tensors: dict[str, Any]) -> Any:
    return tensors if len(tensors) > 1 else next(iter(tensors.values()))
