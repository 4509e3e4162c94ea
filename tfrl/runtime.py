"""Starting TensorFlow: late, quietly, and with process-wide settings that must come first."""

import contextlib
import ctypes
import gc
import os
import platform
import re
import resource
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1"}

is_command_line = False  # whether the process ends with this command
_gpus_are_hidden = False
_own_cores = 0  # where other jobs have the rest


def start_tensorflow(
    *, intra_op_threads: int = 0, inter_op_threads: int = 0, convolutions: bool = False
) -> None:
    """Import and initialise TensorFlow, unless the program has done so itself.

    Zero threads means TensorFlow's own choice. Environment variables that the user set win.
    """
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    intra_op_threads = intra_op_threads or _own_cores
    is_first = "tensorflow" not in sys.modules
    if is_first:
        ask_for_quiet()
        # oneDNN doubles the speed of convolutions, and its set-up cost slows small layers.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(convolutions)))
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    _prefer_quick_compiles()
    hushed = held_output() if is_first and _quiet() else contextlib.nullcontext()
    with paused_garbage_collection(), hushed:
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
        if _gpus_are_hidden:
            with contextlib.suppress(RuntimeError):  # an op has run, and has opened them
                tf.config.set_visible_devices([], "GPU")


def hide_gpus() -> None:
    """From TensorFlow alone, when it starts: an env may have its own use for them."""
    global _gpus_are_hidden
    _gpus_are_hidden = True


def ask_for_quiet() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@contextlib.contextmanager
def paused_garbage_collection() -> Iterator[None]:
    """Large imports make many objects and no garbage, and Python would search them repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def for_tensorflow(path: Path) -> Iterator[str]:
    """A name for what exists. TensorFlow takes `[ * ? \\` for a pattern, and needs UTF-8."""
    if not re.search(r"[\[*?\\\ud800-\udfff]", str(path)):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        (link := Path(folder) / "link").symlink_to(path.resolve())
        yield str(link)


def keep_freed_memory() -> None:
    """Stop glibc from handing large tensors back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 256 * 2**20)
        libc.mallopt(mmap_threshold, 256 * 2**20)


_this_thread = threading.local()


def keep_thread_state() -> None:
    """Call from a `tf.numpy_function`, to keep Python's state for TensorFlow's thread alive.

    Python otherwise builds and frees that state around every call.
    """
    if not hasattr(_this_thread, "is_kept"):
        _this_thread.is_kept = True
        ctypes.pythonapi.PyGILState_Ensure()


def keep_to_cores(count: int) -> None:
    global _own_cores
    _own_cores = count


def core_count() -> int:
    """The cores that this process may use."""
    if _own_cores:
        return _own_cores
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def machine_memory() -> int:
    """Physical memory, or the limit of a container or of `ulimit -v` if that is lower."""
    import psutil  # workers do without it

    limits = [psutil.virtual_memory().total]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap)
    for file in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits)


def _prefer_quick_compiles() -> None:
    """XLA's older CPU code generator compiles an update about a second sooner."""
    flags, option = os.environ.get("XLA_FLAGS", ""), "--xla_backend_extra_options"
    # XLA_FLAGS may also be the name of a file.
    if option not in flags and (not flags or flags.lstrip().startswith("--")):
        os.environ["XLA_FLAGS"] = f"{flags} {option}=xla_cpu_disable_new_fusion_emitters=1".strip()


def _quiet() -> bool:
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3"


@contextlib.contextmanager
def held_output(*, show_on_failure: bool = True) -> Iterator[None]:
    """Hold back what native code prints to standard error with no regard for its log level."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            if show_on_failure:
                held.seek(0)
                os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)
