"""Users' algorithms, sound and faulty."""

import pathlib

import keras
import tensorflow as tf

from tfrl import extend, losses, returns


class Vanilla:
    """An on-policy algorithm from nothing, with state of several kinds."""

    class Settings(extend.OnPolicySettings):
        prefers = {"algorithm.rollout_steps": 8}
        sharpness: float = 1.0

    make_policy = extend.ActorCritic

    def __init__(self, context):
        self.context = context
        self.optimizer = extend.Optimizer(context, context.policy)
        self.extras = {"scale": [tf.Variable(1.0)], "dice": tf.random.Generator.from_seed(1)}

    def update(self, rollout):
        self.extras["scale"][0].assign_add(0.01 * self.extras["dice"].uniform([]))
        self.optimizer.sgd_step(self.loss, rollout, rollout.valid)

    def loss(self, network, rollout, weights):
        prediction = network.unroll(rollout.inputs, rollout.memory, bootstrap=True)
        values, flags = prediction.values, (rollout.terminated, rollout.truncated)
        advantages = returns.gae(rollout.reward, values, *flags, self.context.settings.gamma, 0.9)
        log_probs = prediction.distribution.log_prob(rollout.action)
        loss = losses.policy_gradient_loss(log_probs, advantages, weights) * self.extras["scale"][0]
        loss += losses.value_loss(values[:-1], advantages + values[:-1], weights)
        lag = losses.mean(tf.abs(log_probs - rollout.behaviour_log_prob), weights)
        return loss, {"mine/lag": lag, "mine/sharpness": self.context.settings.sharpness}


class Boltzmann(extend.Head):
    def explore(self, outputs, noise, seed):
        return outputs + noise


class Myopic:
    """Off-policy, for one discrete action: it regresses on the reward, and never sees a mask."""

    class Settings(extend.OffPolicySettings):
        supports = {"discrete"}

    @staticmethod
    def make_policy(config, spaces):
        return extend.PolicyNetwork(config, spaces, Boltzmann())

    def __init__(self, context):
        self.policy, self.optimizer = context.policy, extend.Optimizer(context, context.policy)

    def update(self, batch):
        with tf.GradientTape() as tape:
            taken = tf.cast(batch.action[:, 0], tf.int32)
            values = tf.gather(self.policy(batch.inputs), taken, batch_dims=1)
            loss = self.loss(values, batch)
        self.optimizer.minimize(loss, tape)

    def loss(self, values, batch):
        return losses.value_loss(values, batch.reward, batch.weight)


class NoSettings:
    make_policy = extend.ActorCritic


class NoUpdate(Vanilla):
    update = None


class NoPolicy(Vanilla):
    @staticmethod
    def make_policy(config, spaces):
        return keras.Sequential()


class NoProbabilities(Vanilla):
    make_policy = Myopic.make_policy


class WideHead(Myopic):
    @staticmethod
    def make_policy(config, spaces):
        head = Boltzmann()
        head.explore = lambda outputs, noise, seed: tf.concat([outputs, noise], axis=1)
        return extend.PolicyNetwork(config, spaces, head)


class VectorLoss(Myopic):
    def loss(self, values, batch):
        return tf.square(values - batch.reward)


class Broadcasts(Myopic):
    def loss(self, values, batch):
        return super().loss(values[:, None], batch)


class Unconnected(Myopic):
    def loss(self, values, batch):
        return tf.reduce_mean(batch.reward)


class Branches(Myopic):
    def loss(self, values, batch):
        return super().loss(values, batch) if tf.reduce_any(batch.terminated) else 0.0


class LateLayer(Myopic):
    def loss(self, values, batch):
        return tf.reduce_mean(keras.layers.Dense(1)(values[:, None]))


class ScalarErrors(Myopic):
    def update(self, batch):
        return tf.reduce_mean(batch.reward)


class NoMetrics(Vanilla):
    def loss(self, network, rollout, weights):
        return super().loss(network, rollout, weights)[0]


class VectorMetric(Vanilla):
    def update(self, rollout):
        self.context.metrics.add({"mine/rewards": rollout.reward})


class Unstorable(Vanilla):
    class Settings(Vanilla.Settings):
        folder: pathlib.Path = pathlib.Path()


class Demanding(Vanilla):
    class Settings(Vanilla.Settings):
        depth: int


class Uncompilable(Vanilla):
    def update(self, rollout):
        self.context.metrics.add({"mine/one": tf.py_function(lambda: 1.0, [], tf.float32)})
