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


class WithKerasOptimizer(Myopic):
    def __init__(self, context):
        self.policy, self.optimizer = context.policy, keras.optimizers.AdamW(0.01)
        self.optimizer.build(self.policy.trainable_variables)

    def state(self, inputs):
        """A name that tfrl must leave alone."""
        return self.policy(inputs)

    def update(self, batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(self.state(batch.inputs)[:, 0] - batch.reward))
        self.optimizer.apply(tape.gradient(loss, self.policy.trainable_variables))


class WithTarget(Myopic):
    def __init__(self, context):
        super().__init__(context)
        self.target = self.make_policy(context.config, context.spaces)
        extend.update_target(self.target, self.policy)


class Auxiliary(extend.PPO):
    """Its extra layer is part of the policy or, by mistake, of the learner."""

    class Settings(extend.PPO.Settings):
        is_attached: bool = True

    @staticmethod
    def make_policy(config, spaces):
        policy = extend.ActorCritic(config, spaces)
        if config.algorithm.is_attached:
            policy.extra = _built_layer()
        return policy

    def __init__(self, context):
        super().__init__(context)
        self.extra = getattr(context.policy, "extra", None) or _built_layer()

    def loss(self, network, batch, weights):
        loss, metrics = super().loss(network, batch, weights)
        return loss + losses.value_loss(self.extra(batch.action)[..., 0], 1.0, weights), metrics


def _built_layer():
    layer = keras.layers.Dense(1, name="extra")
    layer.build((None, 1))
    return layer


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


class Stateful(Myopic):
    def loss(self, values, batch):
        return super().loss(values + tf.random.uniform([]), batch)


class CallsAgain(Myopic):
    def loss(self, values, batch):
        loss = super().loss(values, batch)
        self.policy(batch.next_inputs)
        return loss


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
