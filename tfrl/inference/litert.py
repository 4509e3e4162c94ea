"""Converting a SavedModel for LiteRT, with built-in ops only."""

from pathlib import Path

import tensorflow as tf

from tfrl.errors import InputError
from tfrl.runtime import for_tensorflow, held_output


def to_litert(saved_model: Path) -> bytes:
    try:
        with held_output(show_on_failure=False), for_tensorflow(saved_model) as name:
            converter = tf.lite.TFLiteConverter.from_saved_model(name)
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
            return converter.convert()
    except Exception as error:  # the converter's own error class is private
        reasons = [line.strip() for line in str(error).splitlines() if "TF Select ops" in line]
        raise InputError(
            "This policy cannot be written with LiteRT's built-in ops. "
            f"{reasons[0] if reasons else str(error)[:500]}"
        ) from error
