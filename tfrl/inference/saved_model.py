"""Writing a checkpoint's policy as a SavedModel."""

import contextlib
from pathlib import Path

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfrl.errors import InputError, RunError
from tfrl.inference import names, versions
from tfrl.inference.examples import random_inputs, write_warm_up
from tfrl.inference.litert import to_litert
from tfrl.inference.metadata import describe, statistics, write_metadata
from tfrl.inference.onnx_model import to_onnx
from tfrl.inference.restoring import rebuild_policy
from tfrl.inference.signatures import make_signature
from tfrl.networks.policy import PolicyNetwork
from tfrl.runtime import for_tensorflow
from tfrl.types import State

_SIGNATURES = [names.GREEDY, names.SAMPLE]


def export_checkpoint(
    checkpoint: State, folder: Path, *, format: str = "savedmodel", force: bool = False
) -> Path:
    """Write the next version in `folder`, and return its path."""
    network = rebuild_policy(checkpoint)
    with versions.staging(folder) as staged:
        try:
            save(network, staged, _SIGNATURES)
            write_metadata(staged, describe(checkpoint) | {"statistics": statistics(network)})
            write_warm_up(network, staged, _SIGNATURES)
        except tf.errors.OpError as error:
            raise RunError(f"Cannot export to {folder}: {error.message}") from error
        if not force:
            _refuse_changed_signature(staged, versions.newest_version(folder))
        # The other formats can neither assert nor draw from a stateless generator.
        if format == "litert":
            plain = save(network, staged.with_name("plain"), [names.GREEDY], checked=False)
            (staged / names.LITERT_FILE).write_bytes(to_litert(plain))
        if format == "onnx":
            unchecked = make_signature(network, names.GREEDY, checked=False)
            with for_tensorflow(staged) as name:
                saved = tf.saved_model.load(name)
            model = to_onnx(unchecked, saved.signatures[names.GREEDY], random_inputs(network, 128))
            (staged / names.ONNX_FILE).write_bytes(model)
        return versions.publish(staged, folder)


def save(network: PolicyNetwork, path: Path, wanted: list[str], checked: bool = True) -> Path:
    signatures = {name: make_signature(network, name, checked=checked) for name in wanted}
    # Tracking the Keras model itself gives a SavedModel that TensorFlow Serving cannot run.
    root = tf.Module()
    root.weights = list({v.ref(): v for one in signatures.values() for v in one.variables}.values())
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    path.mkdir(exist_ok=True)
    with for_tensorflow(path) as name:
        tf.saved_model.save(root, name, signatures, options)
    return path


def _refuse_changed_signature(new: Path, old: Path | None) -> None:
    before, after = _tensors_of(old) if old else {}, _tensors_of(new)
    for name in (before | after) if before else ():
        if before.get(name) != after.get(name):
            raise InputError(
                f"The {name} is {before.get(name, 'absent')} in {old} and would be "
                f"{after.get(name, 'absent')}, which breaks its clients. Export to another folder, "
                "or add --force."
            )


def _tensors_of(model: Path) -> dict[str, str]:
    """The dtype and shape of each input and output. A broken model, having no clients, has none."""
    proto = SavedModel()
    with contextlib.suppress(DecodeError):
        proto.ParseFromString((model / names.MODEL_FILE).read_bytes())
    return {
        f"{side} '{name}'": f"{tf.as_dtype(info.dtype).name} {tf.TensorShape(info.tensor_shape)}"
        for graph in proto.meta_graphs
        for signature in [graph.signature_def[names.GREEDY]]
        for side, tensors in (("input", signature.inputs), ("output", signature.outputs))
        for name, info in sorted(tensors.items())
    }
