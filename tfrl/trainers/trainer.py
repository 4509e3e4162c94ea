"""What the training loop needs of each way of feeding the update."""

from collections.abc import Callable
from typing import Protocol

import tensorflow as tf

from tfrl.algorithms.a2c import AdvantageActorCritic
from tfrl.algorithms.impala import Impala
from tfrl.algorithms.ppo import PPO
from tfrl.algorithms.reinforce import Reinforce
from tfrl.algorithms.sac import SoftActorCritic
from tfrl.config.settings import Config
from tfrl.data.rollout import Rollout
from tfrl.envs.steps import Episodes
from tfrl.graphs import graph_function
from tfrl.learning.learner import Algorithm, Learner
from tfrl.learning.mirrored import MirroredLearner
from tfrl.spaces import Spaces
from tfrl.trainers.devices import device_names
from tfrl.trainers.metrics import Sums
from tfrl.types import State

# A call of `advance` should last about this long, so that signals and timers are heard.
SECONDS_PER_CALL = 0.25

_ON_POLICY: dict[str, Callable[[Config, Spaces], Algorithm]] = {
    "reinforce": Reinforce,
    "a2c": AdvantageActorCritic,
    "a3c": AdvantageActorCritic,
    "impala": Impala,
    "ppo": PPO,
}


class Trainer(Protocol):
    def advance(self, until_steps: int) -> None:
        """Train up to the first update at or after `until_steps`, or return sooner."""

    def take_episodes(self) -> Episodes:
        """The episodes that ended since the last call. This raises any failure of the envs."""

    def take_measures(self) -> Sums:
        """The sum and count of each of the trainer's own metrics since the last call."""

    def state(self) -> State:
        """All that is not the learner's."""

    def restore(self, state: State) -> bool:
        """Whether training goes on exactly as it would have."""

    def close(self) -> None: ...


def make_learner(config: Config, spaces: Spaces) -> Learner | SoftActorCritic:
    if config.algorithm.name not in _ON_POLICY:
        return SoftActorCritic(config, spaces)
    algorithm = _ON_POLICY[config.algorithm.name](config, spaces)
    if len(config.run.devices) > 1:
        return MirroredLearner(config, algorithm, device_names(config))
    return Learner(config, algorithm)


def compiled_update(config: Config, learner: Learner) -> Callable[[Rollout], tf.Tensor]:
    """`learner.learn` as a graph function, with a result that later ops can wait for."""

    def learn(rollout: Rollout) -> tf.Tensor:
        learner.learn(rollout)
        return learner.counters.updates.read_value()

    # XLA compiles for one device, so a mirrored learner compiles each replica's part instead.
    return graph_function(learn, jit=config.run.jit and len(config.run.devices) == 1)
