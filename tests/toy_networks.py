"""Users' layers, sound and faulty."""

import keras


def stack():
    """Two kernels of one shape, with weights between them that no optimiser trains."""
    layers = keras.layers
    return keras.Sequential([layers.Dense(3, "tanh"), layers.BatchNormalization(), layers.Dense(3)])


def dense(units=8, l2=0.0):
    return keras.layers.Dense(units, "tanh", kernel_regularizer=keras.regularizers.L2(l2))


@keras.saving.register_keras_serializable("tests")
class Joined(keras.Layer):
    """A torso. With `cost`, it pays for the size of its features through `add_loss`."""

    def __init__(self, units=8, cost=0.0, **kwargs):
        super().__init__(**kwargs)
        self.cost, self.mix = cost, keras.layers.Dense(units, bias_initializer="ones")

    def call(self, leaves):
        flat = [keras.layers.Flatten()(x) for x in keras.tree.flatten(leaves)]
        features = self.mix(keras.ops.concatenate(flat, axis=-1))
        if self.cost:
            self.add_loss(self.cost * keras.ops.mean(features**2))
        return features


class Pair(keras.Layer):
    """Two kernels of one shape, made in either order."""

    swapped = False

    def __init__(self):
        super().__init__()
        for name in ("left", "right")[:: -1 if self.swapped else 1]:
            setattr(self, name, keras.layers.Dense(4, "tanh"))

    def call(self, x):
        return self.right(self.left(x))


class Faulty(keras.Layer):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def call(self, x):
        match self.fault:
            case "merges rows":
                return keras.ops.mean(x, axis=0, keepdims=True)
            case "fixed batch":
                return x + keras.ops.zeros([x.shape[0] + 0, 1])
            case "two outputs":
                return x, x
            case "vector loss":
                self.add_loss(keras.ops.sum(x, axis=1))
                return x
        return x["missing"]


_BACKBONE = []


def shared_backbone():
    """Every network gets the same first layer, and a second of its own."""
    _BACKBONE[:] = _BACKBONE or [keras.layers.Dense(3, "tanh")]
    return keras.Sequential([*_BACKBONE, keras.layers.Dense(3)])
