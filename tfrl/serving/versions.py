"""Loading one version of a model, and warming it up.

Versions run in sessions, as they do in TensorFlow Serving, so what works here works there. A
session also costs about a tenth as much to call as a loaded `tf.function`.
"""

import contextlib
import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from prometheus_client import Metric
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef, TensorInfo

from tfrl.runtime import for_tensorflow
from tfrl.serving import limits
from tfrl.serving.batching import Batcher
from tfrl.serving.drift import Drift
from tfrl.serving.errors import Reason, RequestError, unknown
from tfrl.serving.metrics import Tally
from tfrl.serving.signatures import DEFAULT_SIGNATURE, Signature, TensorSpec
from tfrl.serving.waiting import Turns
from tfrl.types import Arrays

log = logging.getLogger("tfrl")

_METADATA_FILE = "assets.extra/tfrl.json"
_NODE_TRACE = re.compile(r"\[\[\{\{.*", re.DOTALL)


@dataclass(frozen=True)
class Version:
    """A loaded version. Its session closes when the last request lets go of it."""

    model: str
    number: int
    tally: Tally
    turns: Turns
    signature_defs: Mapping[str, SignatureDef]
    batchers: Mapping[str, Batcher]
    examples: Mapping[str, Arrays]

    def batcher(self, signature_name: str) -> Batcher:
        name = signature_name or DEFAULT_SIGNATURE
        if name not in self.batchers:
            raise unknown("signature", name, self.batchers, Reason.UNKNOWN_SIGNATURE)
        return self.batchers[name]

    def collect(self) -> Iterator[Metric]:
        return self.tally.collect(_waiting_rows(self.batchers))


def load_version(model: str, number: int, path: Path) -> Version:
    """Load a SavedModel and run each signature once. Any exception means that it is broken."""
    example_rows, drift = _read_metadata(path)
    tally = Tally(drift)
    # With -1, ops run on the calling thread. A policy's ops are too small to hand to a pool.
    config = tf.compat.v1.ConfigProto(
        inter_op_parallelism_threads=-1, device_count={"GPU": 0}, allow_soft_placement=True
    )
    graph = tf.Graph()
    session = tf.compat.v1.Session(graph=graph, config=config)
    with graph.as_default(), for_tensorflow(path) as folder:
        meta_graph = tf.compat.v1.saved_model.load(session, [tf.saved_model.SERVING], folder)

    definitions, batchers, examples = {}, {}, {}
    for name, definition in sorted(meta_graph.signature_def.items()):
        if name.startswith("__"):  # The loader's own entries, such as the init op.
            continue
        if not all(map(_is_numeric, [*definition.inputs.values(), *definition.outputs.values()])):
            log.warning(
                "Signature '%s' of %s is not served: it has a tensor that is not a dense array "
                "of numbers or bools.",
                name,
                path,
            )
            continue
        signature = Signature(name, _specs(definition.inputs), _specs(definition.outputs))
        call = _session_call(session, definition)
        examples[name] = {
            key: spec.example(example_rows.get(key)) for key, spec in signature.inputs.items()
        }
        if example_rows:
            outputs = call(examples[name])
            _check_finite(outputs)
            with _blamed_on_metadata():
                if drift:
                    drift.check(examples[name] | outputs)
        else:
            _try_guess(call, examples[name], f"Signature '{name}' of {path}")
        # A copy, since a part of the meta graph would keep all of it in memory.
        definitions[name] = SignatureDef.FromString(definition.SerializeToString())
        batchers[name] = Batcher(signature, call, tally.watch)
    if not batchers:
        raise ValueError("It has no signature to serve. Export it with `signatures=`.")
    turns = Turns(is_behind=lambda: _waiting_rows(batchers) >= limits.ROWS)
    return Version(model, number, tally, turns, definitions, batchers, examples)


def describe(error: Exception) -> str:
    """An error's message on one line, without TensorFlow's list of graph nodes."""
    message = error.message if isinstance(error, tf.errors.OpError) else str(error)
    message = _NODE_TRACE.sub("", message.split("Original stack trace")[0])
    return " ".join(message.split()) or type(error).__name__


def _waiting_rows(batchers: Mapping[str, Batcher]) -> int:
    return sum(batcher.line.size for batcher in batchers.values())


def _read_metadata(path: Path) -> tuple[dict[str, Any], Drift | None]:
    """A row for each input, and what watches a tfrl export."""
    file = path / _METADATA_FILE
    with _blamed_on_metadata():
        metadata = json.loads(file.read_bytes()) if file.exists() else {}
        rows = dict(metadata.get("example_inputs", {}))
        return rows, Drift(metadata) if rows and "spaces" in metadata else None


@contextlib.contextmanager
def _blamed_on_metadata() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise ValueError(f"{_METADATA_FILE} is damaged ({error}). Export it again.") from error


def _is_numeric(tensor: TensorInfo) -> bool:
    if tensor.WhichOneof("encoding") != "name":
        return False
    dtype = tf.as_dtype(tensor.dtype)
    return dtype.is_bool or dtype.is_integer or dtype in (tf.float16, tf.float32, tf.float64)


def _specs(tensors: Mapping[str, TensorInfo]) -> dict[str, TensorSpec]:
    specs = {}
    for name, tensor in sorted(tensors.items()):
        sizes = tuple(dimension.size for dimension in tensor.tensor_shape.dim)
        dtype = np.dtype(tf.as_dtype(tensor.dtype).as_numpy_dtype)
        specs[name] = TensorSpec(name, dtype, None if tensor.tensor_shape.unknown_rank else sizes)
    return specs


def _session_call(
    session: tf.compat.v1.Session, definition: SignatureDef
) -> Callable[[Arrays], Arrays]:
    inputs, outputs = sorted(definition.inputs), sorted(definition.outputs)
    # The public `make_callable` falls back on `Session.run` when there are feeds, and that spends
    # far longer in Python than a policy spends in TensorFlow.
    run = session._make_callable_from_options(
        CallableOptions(
            feed=[definition.inputs[name].name for name in inputs],
            fetch=[definition.outputs[name].name for name in outputs],
        )
    )

    def call(arrays: Arrays) -> Arrays:
        try:
            results = run(*[arrays[name] for name in inputs])
        except tf.errors.InvalidArgumentError as error:
            raise RequestError(f"The model refused the inputs: {describe(error)}") from None
        except tf.errors.OpError as error:
            raise RequestError(
                f"The model failed: {describe(error)}", Reason.MODEL_FAILED
            ) from None
        return {name: np.asarray(result) for name, result in zip(outputs, results, strict=True)}

    return call


def _check_finite(outputs: Arrays) -> None:
    for name, array in outputs.items():
        if not np.isfinite(array).all():
            raise ValueError(f"Output '{name}' is NaN or infinite for the model's example inputs.")


def _try_guess(call: Callable[[Arrays], Arrays], guess: Arrays, subject: str) -> None:
    """Warm up on made-up inputs, which a sound model has every right to refuse."""
    try:
        call(guess)
    except RequestError as refusal:
        if refusal.reason is not Reason.INVALID:
            raise
        log.warning("%s is served untested, as it does not take zeros. %s", subject, refusal)
