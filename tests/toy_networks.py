"""Users' layers, sound and faulty."""

import keras


def stack():
    """Two kernels of one shape, with weights between them that no optimiser trains."""
    layers = keras.layers
    return keras.Sequential([layers.Dense(3, "tanh"), layers.BatchNormalization(), layers.Dense(3)])
