"""IMPALA's learner (arXiv 1802.01561): an actor-critic that V-trace corrects for lagging actors."""

import tensorflow as tf

from tfrl import losses
from tfrl.algorithms.a2c import actor_critic_objective
from tfrl.data.rollout import Rollout
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import Optimizer
from tfrl.learning.replicas import CriticFit
from tfrl.networks.actor_critic import ActorCritic
from tfrl.returns import vtrace
from tfrl.types import Metrics


class Impala:
    make_policy = ActorCritic

    def __init__(self, context: Context) -> None:
        self.settings = context.settings
        self.optimizer = Optimizer(context, context.policy)

    def update(self, rollout: Rollout) -> None:
        self.optimizer.sgd_step(self.loss, rollout, rollout.valid)

    def loss(
        self, network: ActorCritic, rollout: Rollout, weights: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        settings = self.settings
        prediction = network.unroll(rollout.inputs, rollout.memory, bootstrap=True)
        distribution, entropy, values, _ = prediction
        log_probs = distribution.log_prob(rollout.action)
        log_ratios = log_probs - rollout.behaviour_log_prob
        corrected = log_ratios if settings.vtrace else tf.zeros_like(log_ratios)
        outcome = rollout.reward, values, rollout.terminated, rollout.truncated
        targets, advantages = vtrace(corrected, *outcome, settings.gamma, settings.gae_lambda)
        return actor_critic_objective(
            settings,
            policy_loss=losses.policy_gradient_loss(log_probs, advantages, weights),
            value_loss=0.5 * losses.value_loss(values[:-1], targets, weights),
            entropy=losses.mean(entropy, weights),
            explained_variance=CriticFit(values[:-1], targets),
            approx_kl=losses.approximate_kl(log_ratios, weights),
        )
