"""LSTM and GRU memory that forgets at the start of each episode.

Keras's own recurrent layers cannot reset in mid-sequence, and on a GPU they export cuDNN ops that
no CPU can run.
"""

import keras
import tensorflow as tf
from keras import ops


class Memory(keras.Layer):
    """Its state is one row `[1, B, state_size]`, and zeros start an episode."""

    def __init__(self, kind: str, size: int) -> None:
        super().__init__()
        self.size, self._is_lstm = size, kind == "lstm"
        self.cell = _lstm if self._is_lstm else _gru
        self.state_size = 2 * size if self._is_lstm else size
        gates = (4 if self._is_lstm else 3) * size
        self.from_input = keras.layers.Dense(gates)
        self.from_state = self.add_weight(shape=(size, gates), initializer="orthogonal")
        self.built = True

    def call(
        self, features: tf.Tensor, state: tf.Tensor, episode_start: tf.Tensor, steps: int = 1
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Outputs `[steps * B, size]` and the last state."""
        # One large product for all steps leaves only the recurrent one inside the loop.
        driven = self.from_input(features)
        kept = 1 - tf.cast(episode_start, tf.float32)[:, None]
        kernel = tf.convert_to_tensor(self.from_state)

        def advance(parts: list[tf.Tensor], row: tuple[tf.Tensor, tf.Tensor]) -> list[tf.Tensor]:
            hidden, *rest = (part * row[1] for part in parts)
            return self.cell(row[0], hidden @ kernel, hidden, *rest)

        parts = tf.split(state[0], self.state_size // self.size, axis=1)
        if steps == 1:
            parts = advance(parts, (driven, kept))
            return parts[0], tf.concat(parts, axis=1)[None]
        rows = tuple(tf.reshape(x, [steps, -1, x.shape[-1]]) for x in (driven, kept))
        history = tf.scan(advance, rows, initializer=parts)
        outputs = tf.reshape(history[0], [-1, self.size])
        return outputs, tf.concat([part[-1:] for part in history], axis=2)


def _lstm(
    driven: tf.Tensor, recurrent: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor
) -> list[tf.Tensor]:
    write, forget, content, read = ops.split(driven + recurrent, 4, axis=1)
    # The 1 makes a new network remember rather than forget.
    cell = ops.sigmoid(forget + 1) * cell + ops.sigmoid(write) * ops.tanh(content)
    return [ops.sigmoid(read) * ops.tanh(cell), cell]


def _gru(driven: tf.Tensor, recurrent: tf.Tensor, hidden: tf.Tensor) -> list[tf.Tensor]:
    keep, reset, content = ops.split(driven, 3, axis=1)
    past_keep, past_reset, past_content = ops.split(recurrent, 3, axis=1)
    candidate = ops.tanh(content + ops.sigmoid(reset + past_reset) * past_content)
    return [candidate + ops.sigmoid(keep + past_keep) * (hidden - candidate)]
