"""What an algorithm is to tfrl, and what tfrl gives it."""

import dataclasses
from typing import Any, Protocol

from tfrl.config.settings import Config
from tfrl.learning.counters import Counters, GraphMetrics
from tfrl.learning.replicas import Replicas
from tfrl.networks.policy import PolicyNetwork
from tfrl.spaces import Spaces
from tfrl.variables import RandomStream


@dataclasses.dataclass(frozen=True)
class Context:
    config: Config
    settings: Any  # the config's `algorithm` section
    spaces: Spaces
    policy: Any  # what `make_policy` made
    counters: Counters
    metrics: GraphMetrics
    random: RandomStream
    replicas: Replicas | None  # copies of the policy, where a run has several devices
    trained: set[int] = dataclasses.field(default_factory=set)  # ids of the optimisers' variables


class Learner(Protocol):
    """Its state is every network, optimiser and variable that it holds, under their names.

    Optional are `value(inputs)`, where the critic is not part of the policy, and
    `make_replay(ring)`, for a buffer of its own.
    """

    @staticmethod
    def make_policy(config: Config, spaces: Spaces) -> PolicyNetwork:
        """The network that acts. Exports and actors make nothing else."""

    def __init__(self, context: Context) -> None: ...

    def update(self, batch: Any) -> Any:
        """Learn from a `Rollout`, or from `Transitions` and return their TD errors `[N]`."""
