"""The functions that act, in evaluation and in an export: raw observation in, env action out."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import tensorflow as tf
from keras import ops

from tfrl.blame import blamed_on
from tfrl.graphs import graph_function
from tfrl.inference import names
from tfrl.leaves import MASK, Leaf, Pack
from tfrl.networks.actions import join_last
from tfrl.networks.policy import PolicyNetwork
from tfrl.networks.torso import EPISODE_START, PREVIOUS_ACTION, PREVIOUS_REWARD
from tfrl.spaces import Spaces
from tfrl.types import Tensors

Signature: TypeAlias = tf.types.experimental.ConcreteFunction


def make_signature(network: PolicyNetwork, name: str, *, checked: bool = True) -> Signature:
    def act(inputs: Tensors, memory: Tensors) -> Tensors:
        head, codec = network.head, network.codec
        outputs, memory = network.step(inputs, memory)
        with blamed_on(f"The head {type(head).__name__}, on a batch of any size,"):
            if name == names.SAMPLE:
                noise = codec.draw_noise([tf.shape(outputs)[0]], _fresh_seed())
                outputs = head.explore(outputs, noise, _fresh_seed())
            else:
                outputs = head.act(outputs)
        action = codec.choose(outputs, inputs.get(MASK))
        return codec.to_env(action) | next_state(network, action, [x[0] for x in memory.values()])

    return on_raw_inputs(act, network, network.actor_spaces, checked=checked)


def on_raw_inputs(
    function: Callable[..., Tensors],
    network: PolicyNetwork,
    spaces: Spaces,
    *,
    checked: bool = True,
    rows: int | None = None,
    **others: tf.TensorSpec,
) -> Signature:
    """`function(inputs, memory, **others)`, traced for the inputs of an export."""

    def traced(**given: tf.Tensor) -> Tensors:
        inputs = packed_inputs(network.spaces, given)
        with tf.control_dependencies(_checks(network.spaces, inputs) if checked else []):
            inputs = {name: tf.identity(tensor) for name, tensor in inputs.items()}
        memory = {}
        if network.torso.memory:
            memory["policy"] = split_state(network, inputs)[None]
            inputs[EPISODE_START] = tf.zeros(tf.shape(given[names.STATE])[:1], tf.bool)
        return function(inputs, memory, **{name: inputs[name] for name in others})

    shapes = input_rows(network, spaces).items()
    specs = {key: tf.TensorSpec([rows, *shape], dtype, key) for key, (shape, dtype) in shapes}
    return graph_function(traced).get_concrete_function(**specs, **others)


def input_rows(network: PolicyNetwork, spaces: Spaces) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape and dtype of one row of each input."""
    rows = {leaf.name: (leaf.shape, leaf.dtype.name) for leaf in spaces.inputs}
    if memory := network.torso.memory:
        previous_action = network.codec.output_size * network.settings.previous_action
        rows[names.STATE] = (memory.state_size + previous_action,), "float32"
    if network.settings.previous_reward:
        rows[PREVIOUS_REWARD] = (), "float32"
    return rows


def packed_inputs(spaces: Spaces, given: Tensors) -> Tensors:
    """Leaves `[N, ...]` as packs. One that only a critic reads is left out, or is blank."""
    inputs = dict(given)
    for pack in spaces.packs:
        dtype = pack.first.stored_dtype.name
        rows = {
            leaf: ops.cast(_flat(inputs.pop(leaf.name), leaf), dtype)
            for leaf in pack.leaves
            if leaf.name in inputs and not pack.is_lone
        }
        if rows:
            zeros = ops.zeros_like(next(iter(rows.values()))[:, :1])
            inputs[pack.name] = join_last(
                [rows[x] if x in rows else zeros + _blank(x).astype(dtype) for x in pack.leaves]
            )
    return inputs


def _flat(values: tf.Tensor, leaf: Leaf) -> tf.Tensor:
    return values if len(leaf.shape) == 1 else ops.reshape(values, (-1, leaf.size))


def _blank(leaf: Leaf) -> np.ndarray:
    return np.clip(0, leaf.low, leaf.high).ravel()


def split_state(network: PolicyNetwork, inputs: Tensors) -> tf.Tensor:
    """`state` is the memory, followed by any previous action, which this puts in `inputs`."""
    state, size = inputs[names.STATE], network.torso.memory.state_size  # type: ignore[union-attr]
    if network.settings.previous_action:
        inputs[PREVIOUS_ACTION] = state[:, size:]
    return state[:, :size]


def next_state(network: PolicyNetwork, action: tf.Tensor, memory: list[tf.Tensor]) -> Tensors:
    previous = [network.codec.features(action)] if network.settings.previous_action else []
    return {names.NEXT_STATE: join_last([*memory, *previous])} if memory else {}


def _fresh_seed() -> tf.Tensor:
    # The raw op ignores any global seed, which `tf.random` would bake into the export.
    return tf.raw_ops.RandomUniformInt(shape=[2], minval=0, maxval=2**30, seed=0, seed2=0)


def _checks(spaces: Spaces, inputs: Tensors) -> list[tf.Operation]:
    packs, checks = {pack.name: pack for pack in spaces.packs}, []
    for name, values in inputs.items():
        pack = packs.get(name)
        if values.dtype.is_floating:
            holds = tf.math.is_finite(tf.cast(values, tf.float32))
            checks.append(_check(holds, name, "holds NaN or infinity", pack))
        elif pack and pack.first.kind == "discrete":
            values, (low, high) = tf.cast(values, tf.int64), np.array(pack.bounds, np.int64)
            checks.append(
                _check((values >= low) & (values <= high), name, "is outside its space", pack)
            )
    if MASK in inputs:
        parts = tf.split(inputs[MASK], spaces.mask_parts, axis=1)
        checks.append(_check([tf.reduce_any(x, axis=1) for x in parts], MASK, "allows no action"))
    return checks


def _check(holds: tf.Tensor, name: str, problem: str, pack: Pack | None = None) -> tf.Operation:
    """For a pack of several leaves, the message names the first that is at fault."""
    message = tf.constant(f"{name} {problem}")
    if pack and not pack.is_lone:
        column = tf.argmin(tf.cast(tf.reduce_all(holds, axis=0), tf.int32))
        owner = tf.gather(pack.spread(pack.leaves.index), column)
        message = tf.gather([f"{leaf.name} {problem}" for leaf in pack.leaves], owner)
    # The raw op is one node, where `tf.debugging.Assert` adds a conditional to every call.
    return tf.raw_ops.Assert(condition=tf.reduce_all(holds), data=[message])
