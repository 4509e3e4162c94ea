"""The functions that act, in evaluation and in an export: raw observation in, env action out."""

from typing import TypeAlias

import numpy as np
import tensorflow as tf

from tfrl.graphs import graph_function
from tfrl.inference import names
from tfrl.networks.policy import PolicyNetwork
from tfrl.networks.torso import EPISODE_START, PREVIOUS_ACTION, PREVIOUS_REWARD
from tfrl.spaces import MASK, Spaces
from tfrl.types import Tensors

Signature: TypeAlias = tf.types.experimental.ConcreteFunction


def make_signature(network: PolicyNetwork, name: str, *, checked: bool = True) -> Signature:
    """`state` is the memory followed by the previous action, if the network reads that."""
    context, memory = network.initial_inputs(1), network.torso.initial_memory(1)
    memory_size = sum(state.shape[-1] for state in memory.values())
    state_size = memory_size + (network.codec.output_size if PREVIOUS_ACTION in context else 0)

    def act(**given: tf.Tensor) -> Tensors:
        with tf.control_dependencies(_checks(network.spaces, given) if checked else []):
            inputs = {name: tf.identity(tensor) for name, tensor in given.items()}
        count = tf.shape(inputs[network.spaces.observations[0].name])[0]
        before = {}
        if memory:
            state = inputs.pop(names.STATE)
            before = dict.fromkeys(memory, state[None, :, :memory_size])
            inputs[EPISODE_START] = tf.zeros([count], tf.bool)
            if PREVIOUS_ACTION in context:
                inputs[PREVIOUS_ACTION] = state[:, memory_size:]
        for leaf in network.spaces.observations:
            if leaf.is_float:
                inputs[leaf.name] = tf.cast(inputs[leaf.name], tf.float32)

        head_outputs, after = network.step(inputs, before)
        if name == names.SAMPLE:
            seeds = _fresh_seed(), _fresh_seed()
            noise = network.codec.draw_noise([count], seeds[0])
            scored = network.head.explore(head_outputs, noise, seeds[1])
        else:
            scored = network.head.act(head_outputs)
        action = network.codec.choose(scored, inputs.get(MASK))
        outputs = network.codec.to_env(action)
        if memory:
            previous = [network.codec.features(action)] if PREVIOUS_ACTION in context else []
            outputs[names.NEXT_STATE] = tf.concat([*(x[0] for x in after.values()), *previous], 1)
        return outputs

    rows = {leaf.name: (leaf.shape, leaf.dtype) for leaf in network.spaces.inputs}
    if memory:
        rows[names.STATE] = (state_size,), np.dtype(np.float32)
    if PREVIOUS_REWARD in context:
        rows[names.PREVIOUS_REWARD] = (), np.dtype(np.float32)
    specs = {key: tf.TensorSpec([None, *shape], dtype, key) for key, (shape, dtype) in rows.items()}
    return graph_function(act).get_concrete_function(**specs)


def _fresh_seed() -> tf.Tensor:
    # The raw op ignores any global seed, which `tf.random` would bake into the export.
    return tf.raw_ops.RandomUniformInt(shape=[2], minval=0, maxval=2**30, seed=0, seed2=0)


def _checks(spaces: Spaces, given: Tensors) -> list[tf.Operation]:
    conditions = {
        f"{name} holds NaN or infinity": tf.math.is_finite(tf.cast(tensor, tf.float32))
        for name, tensor in given.items()
        if tensor.dtype.is_floating
    }
    for leaf in spaces.observations:
        if leaf.kind == "discrete":
            values = tf.cast(given[leaf.name], tf.int64)
            within = (values >= leaf.low.astype(np.int64)) & (values <= leaf.high.astype(np.int64))
            conditions[f"{leaf.name} is outside its space"] = within
    if MASK in given:
        parts = tf.split(given[MASK], spaces.mask_parts, axis=1)
        conditions[f"{MASK} allows no action"] = [tf.reduce_any(part, axis=1) for part in parts]
    # The raw op is one node, where `tf.debugging.Assert` adds a conditional to every call.
    return [
        tf.raw_ops.Assert(condition=tf.reduce_all(holds), data=[tf.constant(message)])
        for message, holds in conditions.items()
    ]
