"""Inputs to try an export on."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfrl.inference import names
from tfrl.inference.signatures import input_rows
from tfrl.leaves import MASK
from tfrl.networks.policy import PolicyNetwork
from tfrl.runtime import for_tensorflow
from tfrl.types import Arrays


def random_inputs(network: PolicyNetwork, rows: int) -> Arrays:
    """Valid ones, spread as in training where that is known. They are the same each time."""
    spaces, generator = network.actor_spaces, np.random.default_rng(0)
    shapes = input_rows(network, spaces)
    inputs = {name: generator.normal(size=(rows, *shape)) for name, (shape, _) in shapes.items()}
    known = {leaf.name: x for leaf, x in network.normalizer.statistics().items()}
    for leaf in spaces.inputs:
        values, (low, high) = inputs[leaf.name], leaf.finite_bounds
        if leaf.name in known:
            mean, variance = (x.reshape(leaf.shape) for x in known[leaf.name])
            values = mean + np.sqrt(variance) * values
        elif leaf.is_bounded.all():
            values = generator.uniform(low, high, values.shape)
        values = values if leaf.is_float else values.round()
        inputs[leaf.name] = np.clip(values, low, high)
    for part in (
        np.hsplit(inputs[MASK], np.cumsum(spaces.mask_parts)[:-1]) if MASK in inputs else ()
    ):
        part[np.arange(rows), generator.integers(part.shape[1], size=rows)] = 1
    return {name: inputs[name].astype(dtype) for name, (_, dtype) in shapes.items()}


def write_warm_up(network: PolicyNetwork, model: Path, signatures: list[str]) -> None:
    """TensorFlow Serving replays these as it loads a version, so that no client waits for it."""
    inputs = {name: tf.make_tensor_proto(x) for name, x in random_inputs(network, 1).items()}
    with (
        for_tensorflow(model) as name,
        tf.io.TFRecordWriter(f"{name}/{names.WARM_UP_FILE}") as file,
    ):
        for signature in signatures:
            request = {"model_spec": {"signature_name": signature}, "inputs": inputs}
            file.write(PredictionLog(predict_log={"request": request}).SerializeToString())
