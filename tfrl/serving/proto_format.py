"""Tensors as the protocol buffers that gRPC carries."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.framework.types_pb2 import DataType

from tfrl.serving import limits
from tfrl.serving.errors import Reason, RequestError
from tfrl.serving.signatures import Signature, TensorSpec
from tfrl.types import Arrays

# Every other dtype is a small integer, and goes in `int_val`.
_VALUE_FIELDS = {
    "bool": "bool_val",
    "float16": "half_val",
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
}


def read_inputs(tensors: Mapping[str, TensorProto], signature: Signature) -> Arrays:
    signature.check_names(tensors)
    return {name: _array(tensors[name], spec) for name, spec in signature.inputs.items()}


def write_tensor(array: np.ndarray, tensor: TensorProto) -> None:
    """Fill the typed field, which clients of TensorFlow Serving read, and not `tensor_content`."""
    tensor.dtype = tf.as_dtype(array.dtype).as_datatype_enum
    for size in array.shape:
        tensor.tensor_shape.dim.add(size=size)
    values = array.view(np.uint16) if array.dtype == np.float16 else array
    getattr(tensor, _VALUE_FIELDS.get(array.dtype.name, "int_val")).extend(values.ravel().tolist())


def _array(tensor: TensorProto, spec: TensorSpec) -> np.ndarray:
    expected = tf.as_dtype(spec.dtype).as_datatype_enum
    if tensor.dtype != expected:
        found = DataType.Name(tensor.dtype) if tensor.dtype in DataType.values() else tensor.dtype
        raise RequestError(
            f"Input '{spec.name}' has dtype {found}; expected {DataType.Name(expected)}."
        )

    if len(tensor.tensor_shape.dim) > limits.RANK:
        raise RequestError(
            f"Input '{spec.name}' has {len(tensor.tensor_shape.dim)} dimensions; "
            f"the limit is {limits.RANK}."
        )
    shape = tuple(dimension.size for dimension in tensor.tensor_shape.dim)
    if min(shape, default=0) < 0:
        raise RequestError(
            f"Input '{spec.name}' has shape {list(shape)}; sizes cannot be negative."
        )
    spec.check_shape(shape)
    # The last value repeats to fill the shape, so a few bytes can stand for a huge array.
    if (size := math.prod(shape) * spec.dtype.itemsize) > limits.BODY_BYTES:
        raise RequestError(
            f"Input '{spec.name}' would take {size} bytes; the limit is {limits.BODY_BYTES}. "
            "Send fewer rows.",
            Reason.TOO_LARGE,
        )

    field = _VALUE_FIELDS.get(spec.dtype.name, "int_val")
    # TensorFlow would read such a tensor as zeros, and a policy would then act on them.
    if size and not tensor.tensor_content and not getattr(tensor, field):
        raise RequestError(
            f"Input '{spec.name}' has no values. Put them in {field} or tensor_content."
        )
    try:
        return tf.make_ndarray(tensor)
    except (ValueError, OverflowError) as error:
        raise RequestError(
            f"The values of input '{spec.name}' do not make a {spec.dtype} array of shape "
            f"{list(shape)}: {error}."
        ) from None
