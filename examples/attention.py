"""A torso that attends over a set of entities, in whatever order and number they come.

tfrl train examples/dispatch.yaml
"""

import keras
from keras import ops


@keras.saving.register_keras_serializable("examples")
class EntityAttention(keras.Layer):
    """Reads `[N, entities, features]` under one key, and which of them are there under another.

    The other leaves make the query, so what is looked for can depend on them.
    """

    def __init__(self, entities, present, width=32, heads=2, **kwargs):
        super().__init__(**kwargs)
        self.entities, self.present = entities, present
        self.embed = keras.layers.Dense(width, "relu")
        self.ask = keras.layers.Dense(width, "relu")
        self.attend = keras.layers.MultiHeadAttention(heads, width // heads)

    def call(self, leaves):
        others = [leaves[key] for key in sorted(leaves) if key not in (self.entities, self.present)]
        query = self.ask(ops.concatenate(others, axis=-1))[:, None]
        is_there = leaves[self.present][:, None] > 0
        found = self.attend(query, self.embed(leaves[self.entities]), attention_mask=is_there)
        return ops.concatenate([query, found], axis=-1)[:, 0]
