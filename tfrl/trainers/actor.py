"""An actor: envs of its own and a local copy of the network. The same on a thread and on Ray."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from tfrl.config.loading import load_config
from tfrl.data.exploration import Explorer
from tfrl.data.rollout import Rollout
from tfrl.envs.calls import EnvCall
from tfrl.graphs import graph_function
from tfrl.learning.agent import Agent, NormalizerUpdate, make_policy
from tfrl.metrics import Sums
from tfrl.planning.plan import Plan
from tfrl.programs import Program
from tfrl.trainers.environments import as_arrays, open_collector
from tfrl.types import Metrics, Tensors
from tfrl.variables import named_variables


class Weights(NamedTuple):
    version: int  # the number of updates behind them
    vector: np.ndarray  # networks and normalisers, as float32
    calls: tuple[EnvCall, ...] = ()  # all that the envs should have had by now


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
            self._variables = (
                agent.shared_variables() if agent else [*named_variables(policy).values()]
            )
            explorer = Explorer(config, policy, stream=(start, index))
            collector = open_collector(plan, explorer, start, index)
            self._pull = Program(self._assign, tf.TensorSpec([None]), jit=False)
        self._env, self._collect = collector.env, as_arrays(collector, config.run.jit)
        self.interrupt, self.close = self._env.interrupt, self._env.close
        self._gradients = graph_function(self._gradients_of, jit=config.run.jit)
        self._version, self._call, self._calls_made = -1, collector.call_envs, 0

    def work(self, weights: Weights) -> ActorOutput:
        started = time.perf_counter()
        with tf.device("/CPU:0"):
            if weights.version != self._version or self._agent:
                self._pull(weights.vector)
                self._version = weights.version
            for call in weights.calls[self._calls_made :]:
                self._call(call)
                self._calls_made += 1
            rollout = self._collect()
            episodes = self._env.take_episodes()
            payload = self._gradients(rollout) if self._agent else rollout
        payload = tf.nest.map_structure(np.array, payload)  # a copy, since it may wait in a queue
        return ActorOutput(payload, self._version, episodes, time.perf_counter() - started)

    def _assign(self, vector: tf.Tensor) -> Tensors:
        values = split_like(self._variables, vector)
        tf.nest.map_structure(lambda variable, x: variable.assign(x), self._variables, values)
        return {}

    def _gradients_of(self, rollout: Rollout) -> FlatGradients:
        agent: Any = self._agent
        rollout, seen = agent.begin_rollout(rollout)
        gradients, metrics = agent.gradients(rollout)
        return FlatGradients(flatten(gradients), metrics, seen)


def flatten(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """One float32 vector, which crosses a thread or a network for the price of one tensor."""
    return tf.concat([tf.reshape(tf.cast(x, tf.float32), [-1]) for x in tensors], axis=0)


def split_like(variables: Sequence[tf.Variable], flat: tf.Tensor) -> list[tf.Tensor]:
    pieces = tf.split(flat, [math.prod(variable.shape) for variable in variables])
    pairs = zip(pieces, variables, strict=True)
    return [tf.cast(tf.reshape(piece, like.shape), like.dtype) for piece, like in pairs]
