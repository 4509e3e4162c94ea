"""What your own algorithm is made from. `docs/extending.md` explains each name."""

from tfrl.runtime import start_tensorflow

start_tensorflow(convolutions=True)

from tfrl.algorithms.ppo import PPO
from tfrl.config.fields import Scheduled
from tfrl.config.rules import OffPolicySettings, OnPolicySettings
from tfrl.data.minibatches import mean_over_minibatches
from tfrl.data.rollout import Rollout
from tfrl.data.transitions import Transitions
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import Optimizer
from tfrl.learning.targets import update_target
from tfrl.networks.actor_critic import ActorCritic
from tfrl.networks.critics import TwinCritics
from tfrl.networks.heads import Head, SquashedHead
from tfrl.networks.policy import PolicyNetwork

__all__ = [
    "PPO",
    "ActorCritic",
    "Context",
    "Head",
    "OffPolicySettings",
    "OnPolicySettings",
    "Optimizer",
    "PolicyNetwork",
    "Rollout",
    "Scheduled",
    "SquashedHead",
    "Transitions",
    "TwinCritics",
    "mean_over_minibatches",
    "update_target",
]
