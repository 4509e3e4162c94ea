"""Why TensorFlow sees no GPU on a machine that has one. Its own log says so only at full volume."""

import ctypes
import os
from pathlib import Path

_DEVICE_FILES = Path("/dev")


def fault() -> str | None:
    """None if there is no NVIDIA GPU, or if the user has hidden it."""
    import tensorflow as tf

    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or not any(_DEVICE_FILES.glob("nvidia[0-9]*")):
        return None
    if not tf.test.is_built_with_cuda():
        return "this build of TensorFlow has no CUDA. Install the 'gpu' extra."
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return f"{error}. Install NVIDIA's driver, or pass it into the container."
    if status := driver.cuInit(0):
        text = ctypes.c_char_p(b"an unknown error")
        driver.cuGetErrorString(status, ctypes.byref(text))
        return f"its driver gives CUDA error {status}, {(text.value or b'').decode()}."
    # Those that TensorFlow could load are in this process by now, and so are found by name.
    build = tf.sysconfig.get_build_info()
    cuda, cudnn = (build[key].partition(".")[0] for key in ("cuda_version", "cudnn_version"))
    for library in (f"libcudart.so.{cuda}", f"libcublas.so.{cuda}", f"libcudnn.so.{cudnn}"):
        try:
            ctypes.CDLL(library)
        except OSError as error:
            return f"{error}. The 'gpu' extra installs it."
    return "a library does not load. TF_CPP_MIN_LOG_LEVEL=0 TF_CPP_VMODULE=dso_loader=2 names it."
