"""Advantage actor-critic (arXiv 1602.01783, algorithm S3).

A2C takes one gradient step on each rollout. A3C has the same loss, and differs in who computes it.
"""

import tensorflow as tf

from tfrl import losses
from tfrl.config.algorithms import A2CSettings, ActorCriticSettings
from tfrl.config.settings import Config
from tfrl.data.rollout import Rollout
from tfrl.learning.learner import Learner
from tfrl.learning.objective import actor_critic_objective
from tfrl.networks.actor_critic import ActorCritic
from tfrl.returns import discounted_returns, gae
from tfrl.spaces import Spaces
from tfrl.types import Metrics


class AdvantageActorCritic:
    def __init__(self, config: Config, spaces: Spaces) -> None:
        assert isinstance(config.algorithm, ActorCriticSettings)
        self._config, self._settings, self._spaces = config, config.algorithm, spaces

    def make_network(self) -> ActorCritic:
        settings = self._settings
        detach = isinstance(settings, A2CSettings) and settings.non_overlapping_gradients
        return ActorCritic(self._config, self._spaces, detach_heads=detach)

    def update(self, learner: Learner, rollout: Rollout) -> None:
        learner.descend(rollout, rollout.valid)

    def loss(
        self, network: ActorCritic, rollout: Rollout, weights: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        settings = self._settings
        distribution, entropy, values, _ = network.replay(rollout.inputs, rollout.memory)
        outcome = rollout.reward, values, rollout.terminated, rollout.truncated, settings.gamma
        advantages = gae(*outcome, settings.gae_lambda)
        # A3C's critic learns the n-step return whatever lambda is, and A2C's the lambda-return.
        targets = (
            discounted_returns(*outcome) if settings.name == "a3c" else advantages + values[:-1]
        )

        log_probs = distribution.log_prob(rollout.action)
        return actor_critic_objective(
            settings,
            policy_loss=losses.policy_gradient_loss(log_probs, advantages, weights),
            value_loss=losses.value_loss(values[:-1], targets, weights),
            entropy=losses.mean(entropy, weights),
            explained_variance=losses.explained_variance(values[:-1], targets, weights),
        )
