"""Asynchronous advantage actor-critic (arXiv 1602.01783, algorithm S3).

Each actor computes `gradients` with a local copy, and `update` applies them to the shared network.
"""

import tensorflow as tf

from tfrl import losses
from tfrl.data.rollout import Rollout
from tfrl.learning.learner import Context
from tfrl.learning.objective import actor_critic_objective
from tfrl.learning.optimizer import Optimizer
from tfrl.learning.replicas import Gradients
from tfrl.networks.actor_critic import ActorCritic
from tfrl.returns import discounted_returns, gae
from tfrl.types import Metrics


class A3C:
    make_policy = ActorCritic

    def __init__(self, context: Context) -> None:
        self.settings = context.settings
        self.optimizer = Optimizer(context, context.policy)

    def gradients(self, rollout: Rollout) -> Gradients:
        return self.optimizer.gradients(self.loss, rollout, rollout.valid)

    def update(self, batch: tuple[list[tf.Tensor], Metrics, tf.Tensor]) -> None:
        gradients, metrics, any_valid = batch
        norm = tf.linalg.global_norm([variable.value for variable in self.optimizer.variables])
        self.optimizer.apply(gradients, metrics | {"train/weight_norm": norm}, any_valid)

    def loss(
        self, network: ActorCritic, rollout: Rollout, weights: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        prediction = network.unroll(rollout.inputs, rollout.memory, bootstrap=True)
        distribution, entropy, values, _ = prediction
        outcome = rollout.reward, values, rollout.terminated, rollout.truncated, self.settings.gamma
        advantages, returns = gae(*outcome, self.settings.gae_lambda), discounted_returns(*outcome)
        log_probs = distribution.log_prob(rollout.action)
        return actor_critic_objective(
            self.settings,
            policy_loss=losses.policy_gradient_loss(log_probs, advantages, weights),
            value_loss=losses.value_loss(values[:-1], returns, weights),
            entropy=losses.mean(entropy, weights),
            explained_variance=losses.explained_variance(values[:-1], returns, weights),
        )
