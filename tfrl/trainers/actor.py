"""An actor: envs of its own and a local copy of the network. The same on a thread and on Ray."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from tfrl.config.loading import load_config
from tfrl.data.collector import Collector
from tfrl.data.rollout import Rollout
from tfrl.graphs import graph_function
from tfrl.learning.agent import Agent, NormalizerUpdate, make_policy
from tfrl.metrics import Sums
from tfrl.planning.plan import Plan
from tfrl.trainers.environments import open_envs
from tfrl.types import Metrics
from tfrl.variables import named_variables


class Weights(NamedTuple):
    version: int  # the number of updates behind them
    vector: np.ndarray  # networks and normalisers, as float32


class FlatGradients(NamedTuple):
    vector: tf.Tensor
    metrics: Metrics
    seen: NormalizerUpdate


class ActorOutput(NamedTuple):
    payload: Any  # a `Rollout` or `FlatGradients`, in NumPy
    version: int  # of the weights that made it
    episodes: Sums
    seconds: float


class Actor(Protocol):
    def work(self, weights: Weights) -> ActorOutput: ...

    def interrupt(self) -> None:
        """Make `work` on another thread end soon, by raising."""

    def close(self) -> None: ...


class LocalActor:
    """It holds the policy alone or, if it `sends_gradients`, a whole agent."""

    def __init__(self, plan: Plan, sends_gradients: bool, start: int, index: int) -> None:
        config, spaces = load_config(plan.config, {"run.device": "cpu"}), plan.facts.spaces
        with tf.device("/CPU:0"):
            agent = self._agent = Agent(config, spaces) if sends_gradients else None
            policy = agent.policy if agent else make_policy(config, spaces)
            self._variables = [*(agent.networks() if agent else named_variables(policy)).values()]
            self._env = open_envs(plan, start, index)
            self.interrupt, self.close = self._env.interrupt, self._env.close
            collector = Collector(config, self._env, policy, stream=(start, index))
            is_compiled = config.run.jit and config.env.backend == "graph"
            self._collect = graph_function(collector.collect, jit=is_compiled)
            self._gradients = graph_function(self._gradients_of, jit=config.run.jit)
            work = graph_function(self._pull_and_collect)
            self._work = work.get_concrete_function(tf.TensorSpec([None]))
        self._version = -1

    def work(self, weights: Weights) -> ActorOutput:
        started = time.perf_counter()
        is_stale = weights.version != self._version or self._agent
        self._version = weights.version
        try:
            with tf.device("/CPU:0"):
                payload = self._work(tf.constant(weights.vector[: None if is_stale else 0]))
        finally:
            episodes = self._env.take_episodes()
        payload = tf.nest.map_structure(np.asarray, payload)
        return ActorOutput(payload, self._version, episodes, time.perf_counter() - started)

    def _pull_and_collect(self, vector: tf.Tensor) -> Rollout | FlatGradients:
        def pull() -> None:
            values = split_like(self._variables, vector)
            tf.nest.map_structure(lambda variable, x: variable.assign(x), self._variables, values)

        tf.cond(tf.size(vector) > 0, pull, lambda: None)
        rollout = self._collect()
        return self._gradients(rollout) if self._agent else rollout

    def _gradients_of(self, rollout: Rollout) -> FlatGradients:
        agent: Any = self._agent
        rollout, seen = agent.begin_rollout(rollout)
        gradients, metrics = agent.learner.gradients(rollout)
        return FlatGradients(flatten(gradients), metrics, seen)


def flatten(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """One float32 vector, which crosses a thread or a network for the price of one tensor."""
    return tf.concat([tf.reshape(tf.cast(x, tf.float32), [-1]) for x in tensors], axis=0)


def split_like(variables: Sequence[tf.Variable], flat: tf.Tensor) -> list[tf.Tensor]:
    pieces = tf.split(flat, [math.prod(variable.shape) for variable in variables])
    pairs = zip(pieces, variables, strict=True)
    return [tf.cast(tf.reshape(piece, like.shape), like.dtype) for piece, like in pairs]
