"""Target networks."""

import keras
import tensorflow as tf

from tfrl.variables import named_variables


def update_target(target: keras.Layer, source: keras.Layer, tau: float = 1.0) -> None:
    """Move each weight a share `tau` of the way to its source. Statistics are copied whole."""
    pairs = zip(named_variables(target).values(), named_variables(source).values(), strict=True)
    for follower, leader in pairs:
        if leader.trainable and (tf.is_tensor(tau) or tau < 1):
            follower.assign_add(tau * (leader - follower))
        elif follower is not leader:
            follower.assign(leader)
