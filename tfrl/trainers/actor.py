"""An actor: envs of its own and a local copy of the network. The same on a thread and on Ray."""

import time
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from tfrl.config.loading import load_config
from tfrl.data.collector import Collector
from tfrl.data.rollout import Rollout
from tfrl.envs.steps import Episodes
from tfrl.graphs import graph_function
from tfrl.learning.learner import Learner, NormalizerUpdate
from tfrl.losses import step_weights
from tfrl.planning.plan import Plan
from tfrl.trainers.environments import open_envs
from tfrl.trainers.trainer import make_learner
from tfrl.trainers.weights import Weights, flatten, unpack
from tfrl.types import Metrics


class Gradients(NamedTuple):
    """What an A3C worker makes of a rollout."""

    flat: tf.Tensor
    metrics: Metrics
    seen: NormalizerUpdate


class ActorOutput(NamedTuple):
    payload: Any  # in NumPy: a `Rollout` for IMPALA, and `Gradients` for A3C
    version: int  # of the weights that made it
    episodes: Episodes
    seconds: float


class Working(Protocol):
    """An actor, or a stand-in for one that is elsewhere."""

    def work(self, published: Weights) -> ActorOutput: ...

    def interrupt(self) -> None:
        """Make `work` on another thread end soon, by raising."""

    def close(self) -> None: ...


class Actor:
    def __init__(self, plan: Plan, start: int, index: int) -> None:
        config = load_config(plan.config, {"run.device": "cpu"})
        with tf.device("/CPU:0"):
            local = make_learner(config, plan.facts.spaces)
            assert isinstance(local, Learner)
            self._local = local
            env = open_envs(plan, start, index)
            self._collector = Collector(config, env, local.network, stream=(start, index))
        self._version = -1
        self._sends_gradients = config.algorithm.name == "a3c"
        self._gradients = graph_function(self._gradients_of, jit=config.run.jit)
        self._collect = graph_function(
            self._collector.collect, jit=config.run.jit and config.env.backend == "graph"
        )
        with tf.device("/CPU:0"):
            work = graph_function(self._pull_and_collect)
            self._work = work.get_concrete_function(tf.TensorSpec([None]))

    def work(self, published: Weights) -> ActorOutput:
        started = time.perf_counter()
        is_new = published.version != self._version or self._sends_gradients
        self._version = published.version
        try:
            with tf.device("/CPU:0"):
                payload = self._work(tf.constant(published.weights[: None if is_new else 0]))
        finally:
            episodes = self._collector.env.take_episodes()
        payload = tf.nest.map_structure(np.asarray, payload)
        return ActorOutput(payload, self._version, episodes, time.perf_counter() - started)

    def interrupt(self) -> None:
        self._collector.env.interrupt()

    def close(self) -> None:
        self._collector.env.close()

    def _pull_and_collect(self, weights: tf.Tensor) -> Rollout | Gradients:
        tf.cond(tf.size(weights) > 0, lambda: unpack(self._local, weights), lambda: None)
        rollout = self._collect()
        return self._gradients(rollout) if self._sends_gradients else rollout

    def _gradients_of(self, rollout: Rollout) -> Gradients:
        rollout, seen = self._local.begin_update(rollout)
        gradients, metrics = self._local.gradients(rollout, step_weights(rollout.valid))
        return Gradients(flatten(gradients), metrics, seen)
