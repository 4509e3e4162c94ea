"""Predict requests and replies in JSON, by rows ("instances") or by columns ("inputs")."""

import json
import reprlib
from typing import Any, NamedTuple

import numpy as np
import orjson
import pydantic_core

from tfrl.serving import limits
from tfrl.serving.errors import RequestError
from tfrl.serving.signatures import (
    DEFAULT_SIGNATURE,
    Arrays,
    Signature,
    TensorSpec,
    too_many_rows,
)

# By NumPy's dtype kind. NumPy alone would turn true into 1.0, 1.5 into 1 and "2" into 2.
_ACCEPTED: dict[str, tuple[set[type], str]] = {
    "f": ({float, int}, "numbers"),
    "i": ({int}, "integers, without a decimal point"),
    "u": ({int}, "integers, without a decimal point"),
    "b": ({bool}, "true or false"),
}


class PredictBody(NamedTuple):
    signature_name: str
    by_rows: bool
    values: Any


def parse_body(body: bytes) -> PredictBody:
    document = _parse_json(body)
    if not isinstance(document, dict) or ("instances" in document) == ("inputs" in document):
        raise RequestError(
            f"The body is {reprlib.repr(document)}. Expected an object with exactly one of "
            '"instances" (a list of rows) and "inputs" (whole tensors).'
        )
    name = document.get("signature_name", "")
    if not isinstance(name, str):
        raise RequestError(f'"signature_name" is {reprlib.repr(name)}; expected a string.')
    by_rows = "instances" in document
    return PredictBody(name, by_rows, document["instances" if by_rows else "inputs"])


def read_inputs(body: PredictBody, signature: Signature) -> Arrays:
    columns = _columns(body.values, signature) if body.by_rows else _named(body.values, signature)
    return {name: _array(columns[name], spec) for name, spec in signature.inputs.items()}


def write_reply(instances: int | None, outputs: Arrays) -> bytes:
    """`instances` is how many the request had, or None if it had `inputs`."""
    if instances is None:
        return _dump({"outputs": _bare_if_alone(outputs)})
    for name, array in outputs.items():
        if array.shape[:1] != (instances,):
            raise RequestError(
                f"Output '{name}' has shape {list(array.shape)}, which is not one row for each "
                'instance. Send "inputs" in place of "instances".'
            )
    if len(outputs) == 1:
        return _dump({"predictions": _bare_if_alone(outputs)})
    rows = zip(*outputs.values(), strict=True)
    return _dump({"predictions": [dict(zip(outputs, row, strict=True)) for row in rows]})


def write_request(signature_name: str, inputs: Arrays) -> bytes:
    named = {} if signature_name == DEFAULT_SIGNATURE else {"signature_name": signature_name}
    return _dump({**named, "inputs": inputs})


def _parse_json(body: bytes) -> Any:
    try:
        return pydantic_core.from_json(body, allow_inf_nan=True)  # as the protocol does
    except ValueError as error:
        raise RequestError(f"The body is not valid JSON: {error}.") from None


def _columns(instances: Any, signature: Signature) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise RequestError(
            f'"instances" is {reprlib.repr(instances)}; expected a list of one or more rows.'
        )
    if len(instances) > limits.ROWS:
        raise too_many_rows(len(instances))
    if not isinstance(instances[0], dict):
        return _named(instances, signature)
    rows = [_named(instance, signature) for instance in instances]
    return {name: [row[name] for row in rows] for name in signature.inputs}


def _named(value: Any, signature: Signature) -> dict[str, Any]:
    if isinstance(value, dict):
        signature.check_names(value)
        return value
    if len(signature.inputs) != 1:
        raise RequestError(
            f"Found a bare value, but signature '{signature.name}' has {len(signature.inputs)} "
            f"inputs. Send an object that names each of: {', '.join(signature.inputs)}."
        )
    return dict.fromkeys(signature.inputs, value)


def _array(value: Any, spec: TensorSpec) -> np.ndarray:
    nested = np.array(value, dtype=object)
    cells = nested.ravel().tolist()
    accepted, expected = _ACCEPTED[spec.dtype.kind]
    if not accepted.issuperset(map(type, cells)):
        wrong = next(cell for cell in cells if type(cell) not in accepted)
        if isinstance(wrong, list):
            raise RequestError(
                f"Input '{spec.name}' has lists of unequal length or depth; expected a "
                "rectangular array."
            )
        raise RequestError(
            f"Input '{spec.name}' holds {reprlib.repr(wrong)}; its dtype is {spec.dtype}, so it "
            f"takes {expected}."
        )
    spec.check_shape(nested.shape)
    try:
        with np.errstate(over="raise"):
            return np.array(cells, spec.dtype).reshape(nested.shape)
    except (OverflowError, FloatingPointError):
        bounds = np.finfo(spec.dtype) if spec.dtype.kind == "f" else np.iinfo(spec.dtype)
        raise RequestError(
            f"Input '{spec.name}' holds a number outside the range of {spec.dtype}, "
            f"{bounds.min} to {bounds.max}."
        ) from None


def _bare_if_alone(outputs: Arrays) -> np.ndarray | Arrays:
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs


def _dump(document: dict[str, Any]) -> bytes:
    text = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY, default=_plain)
    # orjson writes null where the protocol has NaN and Infinity.
    return json.dumps(document, default=_plain).encode() if b"null" in text else text


def _plain(array: np.ndarray | np.generic) -> Any:
    return array.tolist()
