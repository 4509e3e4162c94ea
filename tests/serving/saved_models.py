"""Tiny SavedModels whose answers can be worked out by eye."""

import json
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

DTYPES = (
    *("bool", "float16", "float32", "float64"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)


def save_policy(path: Path, offset: int = 0) -> None:
    """The action is the index of the largest of four entries, plus `offset`."""
    weight = tf.Variable(offset, dtype=tf.int64)

    def act(observation):
        finite = tf.reduce_all(tf.math.is_finite(observation))
        tf.debugging.Assert(finite, ["observation is not finite"])
        return {"action": tf.argmax(observation, axis=1) + weight}

    def sample(observation):
        return {"action": tf.random.categorical(observation, 1)[:, 0] + weight}

    spec = tf.TensorSpec([None, 4])
    signatures = {
        "serving_default": _traced(act, observation=spec),
        "sample": _traced(sample, observation=spec),
    }
    _save(path, signatures, weight, example_inputs={"observation": 0.0})


def save_recurrent(path: Path) -> None:
    """For two entries of CartPole. The state counts steps and sums rewards.

    It pushes left until both have reached three, and then right.
    """

    def act(observation, state, previous_reward):
        state += tf.stack([tf.ones_like(previous_reward), previous_reward], axis=1)
        action = tf.cast(tf.reduce_min(state, axis=1) >= 3, tf.int64)
        return {"action": action, "next_state": state}

    pair = tf.TensorSpec([None, 2])
    traced = _traced(act, observation=pair, state=pair, previous_reward=tf.TensorSpec([None]))
    _save(path, {"serving_default": traced})


def save_masked(path: Path, example: int | None = 5) -> None:
    """Takes a discrete observation that starts at 5, and picks the first action allowed."""

    def act(observation, action_mask):
        tf.debugging.Assert(tf.reduce_all(observation >= 5), ["observation is out of range"])
        allowed = tf.reduce_all(tf.reduce_any(action_mask, axis=1))
        tf.debugging.Assert(allowed, ["action_mask allows nothing"])
        return {"action": tf.argmax(action_mask, axis=1)}

    traced = _traced(
        act,
        observation=tf.TensorSpec([None], tf.int64),
        action_mask=tf.TensorSpec([None, 3], tf.bool),
    )
    examples = None if example is None else {"observation": example}
    _save(path, {"serving_default": traced}, example_inputs=examples)


def save_plain(path: Path) -> None:
    """No tfrl.json. A signature for each dtype echoes its input; the others have odd shapes."""
    signatures = {
        dtype: _traced(lambda x: {"y": x}, x=tf.TensorSpec([None, 2], dtype)) for dtype in DTYPES
    }
    signatures["serving_default"] = _traced(
        lambda x: {"y": tf.reduce_max(x, axis=[1, 2, 3])},
        x=tf.TensorSpec([None, 32, 32, 3], tf.uint8),
    )
    signatures["total"] = _traced(lambda x: {"y": tf.reduce_sum(x)}, x=tf.TensorSpec(None))
    signatures["text"] = _traced(lambda x: {"y": x}, x=tf.TensorSpec([None], tf.string))
    _save(path, signatures)


def save_slow(path: Path) -> None:
    """It takes as many seconds as its largest input."""

    def act(x):
        end = tf.timestamp() + tf.reduce_max(x)
        [now] = tf.while_loop(lambda now: now < end, lambda _: [tf.timestamp()], [end - x[0]])
        return {"y": x + now}

    _save(path, {"serving_default": _traced(act, x=tf.TensorSpec([None], tf.float64))})


def save_diverged(path: Path) -> None:
    traced = _traced(lambda x: {"action": x / x}, x=tf.TensorSpec([None]))
    _save(path, {"serving_default": traced}, example_inputs={"x": 0.0})


def _traced(function: Callable, **specs: tf.TensorSpec):
    return tf.function(function, autograph=False).get_concrete_function(**specs)


def _save(path: Path, signatures: dict, weight=None, example_inputs: dict | None = None) -> None:
    module = tf.Module()
    module.weight = weight
    tf.saved_model.save(module, str(path), signatures)
    if example_inputs is not None:
        (path / "assets.extra").mkdir()
        metadata = {"format_version": 1, "example_inputs": example_inputs}
        (path / "assets.extra/tfrl.json").write_text(json.dumps(metadata))
