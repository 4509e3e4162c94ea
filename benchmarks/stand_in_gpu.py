"""What can be learnt about the GPU path without a GPU.

`missing_kernels` asks TensorFlow's registries. `load` adds a device of type GPU in host memory, so
that the real placer runs and copies are counted. That device cannot run CUDA code, and building it
takes a C compiler.
"""

import collections
import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.python.framework import load_library
from tensorflow.python.util import _pywrap_kernel_registry as registry

_CALLS = {"PartitionedCall", "StatefulPartitionedCall", "If", "StatelessIf"}
_STRUCTURAL = {"Placeholder", "NoOp", "While", "StatelessWhile", *_CALLS}
_COUNTS = ("up_calls", "up_bytes", "down_calls", "down_bytes", "devices_made")


def missing_kernels(function: Any) -> collections.Counter[tuple[str, str, int]]:
    """The nodes of a concrete function with no GPU kernel: op, dtypes and depth in loops."""
    with tf.device("/CPU:0"):
        tf.function(tf.negative, jit_compile=True)(1.0)  # this registers XLA's kernels
    graph = function.graph.as_graph_def()
    library = {inner.signature.name: inner for inner in graph.library.function}
    missing: collections.Counter[tuple[str, str, int]] = collections.Counter()

    def walk(nodes: Iterable[NodeDef], jit: bool, depth: int) -> None:
        for node in nodes:
            for value in node.attr.values():
                if inner := library.get(value.func.name):
                    walk(inner.node_def, jit or _is_compiled(inner), depth + ("While" in node.op))
            placed = NodeDef()
            placed.CopyFrom(node)
            placed.device = f"/device:{'XLA_GPU_JIT' if jit else 'GPU'}:0"
            has_kernel = registry.TryFindKernelClass(placed.SerializeToString())
            if node.op not in _STRUCTURAL and not has_kernel:
                dtypes = sorted(tf.as_dtype(x.type).name for x in node.attr.values() if x.type)
                missing[node.op, " ".join(dtypes), depth] += 1

    walk(graph.node, _is_compiled(function.function_def), 0)
    return missing


def load() -> Callable[[], dict[str, int]]:
    """Add "GPU:0", before any op has run. The result takes the counts since it was last called."""
    with tempfile.TemporaryDirectory() as folder:
        built, source = f"{folder}/stand_in_gpu.so", Path(__file__).with_suffix(".c")
        flags = ["-shared", "-fPIC", "-w", f"-I{tf.sysconfig.get_include()}"]
        link = tf.sysconfig.get_link_flags()
        subprocess.run(["cc", *flags, source, "-o", built, *link], check=True)
        load_library.load_pluggable_device_library(built)
        counts = (ctypes.c_longlong * len(_COUNTS)).in_dll(ctypes.CDLL(built), "counts")

    def take() -> dict[str, int]:
        taken = dict(zip(_COUNTS, counts, strict=True))
        counts[:4] = [0] * 4
        return taken

    return take


def _is_compiled(function_def: Any) -> bool:
    return "_XlaMustCompile" in function_def.attr and function_def.attr["_XlaMustCompile"].b
