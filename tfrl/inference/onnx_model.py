"""Converting a policy for ONNX Runtime, and checking there that it acts as the SavedModel does."""

import logging
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from tfrl.errors import InputError, import_extra
from tfrl.inference.signatures import Signature
from tfrl.runtime import held_output
from tfrl.types import Arrays

_OPSET = 17
_TOLERANCE = 1e-3  # of an output's size
_SHARE_OF_TIES = 0.02  # rows in which rounding may tip the choice between two actions


def load_tools() -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return (
        import_extra("tf2onnx", "onnx", "--format onnx"),
        import_extra("onnxruntime", "onnx", "--format onnx"),
    )


def to_onnx(signature: Signature, expected: Callable[..., Any], inputs: Arrays) -> bytes:
    """`expected` is the SavedModel's signature, with which it must agree on `inputs`."""
    tf2onnx, runtime = load_tools()
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    try:
        with held_output(show_on_failure=False):
            model = _converted(tf2onnx, signature)
            session = runtime.InferenceSession(model, providers=["CPUExecutionProvider"])
            names = [output.name for output in session.get_outputs()]
            found = dict(zip(names, session.run(names, inputs), strict=True))
    except Exception as error:  # neither library has a class for its errors
        raise InputError(f"This policy cannot be written for ONNX: {str(error)[:500]}") from error
    for name, tensor in expected(**inputs).items():
        if not _agrees(found.get(name), tensor.numpy()):
            raise InputError(f"This policy cannot be written for ONNX: there, '{name}' differs.")
    return model


def _converted(tf2onnx: Any, signature: Signature) -> bytes:
    import onnx

    frozen = convert_variables_to_constants_v2(signature)
    outputs = dict(
        zip([x.name for x in frozen.outputs], sorted(signature.structured_outputs), strict=True)
    )
    inputs = {x.name: x.op.name for x in frozen.inputs}
    model, _ = tf2onnx.convert.from_graph_def(
        frozen.graph.as_graph_def(),
        input_names=list(inputs),
        output_names=list(outputs),
        tensors_to_rename=inputs | outputs,
        opset=_OPSET,
    )
    if lacking := {
        node.op_type for node in model.graph.node if not onnx.defs.has(node.op_type, node.domain)
    }:
        raise ValueError(f"it has no op for {', '.join(sorted(lacking))}.")
    return model.SerializeToString()


def _agrees(found: np.ndarray | None, expected: np.ndarray) -> bool:
    if found is None or (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return False
    if expected.dtype.kind == "f":
        return np.allclose(found, expected, 0, _TOLERANCE * np.abs(expected).max())
    return (found != expected).mean() <= _SHARE_OF_TIES
