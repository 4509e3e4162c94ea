"""The weighted sum that every actor-critic minimises."""

import tensorflow as tf

from tfrl.config.algorithms import ActorCriticSettings
from tfrl.types import Metrics


def actor_critic_objective(
    settings: ActorCriticSettings,
    *,
    policy_loss: tf.Tensor,
    value_loss: tf.Tensor,
    entropy: tf.Tensor,
    **diagnostics: tf.Tensor,
) -> tuple[tf.Tensor, Metrics]:
    """The loss, and its terms and any diagnostics under their TensorBoard names."""
    loss = policy_loss + settings.value_weight * value_loss
    if settings.entropy_weight:  # or its gradient would be computed, only to be zeroed
        loss -= settings.entropy_weight * entropy
    terms = {"loss/policy": policy_loss, "loss/value": value_loss, "loss/entropy": entropy}
    return loss, terms | {f"train/{name}": value for name, value in diagnostics.items()}
