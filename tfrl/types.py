"""Names for the dicts that every part of tfrl passes around."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import tensorflow as tf

Arrays = dict[str, np.ndarray]
Tensors = dict[str, "tf.Tensor"]
Metrics = dict[str, "tf.Tensor"]  # scalars, by their TensorBoard names

# Nested dicts whose leaves are variables, arrays or JSON values. This is what checkpoints hold.
State = dict[str, Any]
