"""Starting TensorFlow: late, quietly, and with process-wide settings that must come first."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator


def start_tensorflow(
    *, intra_op_threads: int = 0, inter_op_threads: int = 0, convolutions: bool = False
) -> None:
    """Import and initialise TensorFlow, unless the program has done so itself.

    Zero threads means TensorFlow's own choice. Environment variables that the user set win.
    """
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        # oneDNN doubles the speed of convolutions, and its set-up cost slows small layers.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(convolutions)))
    with _held_stderr():
        import tensorflow as tf

        # Thread pools cannot be resized once a program has run an op.
        with contextlib.suppress(RuntimeError):
            if intra_op_threads and "TF_NUM_INTRAOP_THREADS" not in os.environ:
                tf.config.threading.set_intra_op_parallelism_threads(intra_op_threads)
            if inter_op_threads and "TF_NUM_INTEROP_THREADS" not in os.environ:
                tf.config.threading.set_inter_op_parallelism_threads(inter_op_threads)
        if _quiet():
            tf.get_logger().setLevel("ERROR")
        tf.config.list_physical_devices()


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _quiet() -> bool:
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3"


@contextlib.contextmanager
def _held_stderr() -> Iterator[None]:
    """Hold back what native code prints before it reads its log level; show it on failure."""
    if not _quiet() or "tensorflow" in sys.modules:
        yield
        return
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)
