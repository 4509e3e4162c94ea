"""On-policy training that collects and updates in turn, many times in one graph call."""

import time
from typing import NamedTuple

import tensorflow as tf

from tfrl.data.collector import Collector
from tfrl.data.pipelines import pulled
from tfrl.graphs import graph_function, repeat
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.planning.plan import Plan
from tfrl.trainers.environments import open_envs
from tfrl.trainers.trainer import SECONDS_PER_CALL, compiled_update


class _Lap(NamedTuple):
    ended: tf.Tensor  # when the last update ended
    collecting: tf.Tensor  # seconds so far
    continues: tf.Tensor


class OnPolicyTrainer:
    def __init__(self, plan: Plan, agent: Agent, metrics: HostMetrics, start: int) -> None:
        config, self._agent, self._metrics = plan.config, agent, metrics
        self.source = Collector(config, open_envs(plan, start), agent.policy)
        self._updates_per_call = 1

        if config.env.backend == "graph" and config.run.jit and len(config.run.devices) == 1:
            self._run = graph_function(self._run_fused, jit=True)
        else:
            self._learn = compiled_update(agent, config.run)
            self._rollouts = pulled(self.source.collect, config.run.device_names[0])
            self._run = graph_function(self._run_piped)

    def prepare(self) -> None:
        self._run.get_concrete_function(tf.TensorSpec([], tf.int64), tf.TensorSpec([], tf.int32))

    def advance(self, until_steps: int) -> None:
        started, before = time.perf_counter(), int(self._agent.counters.updates)
        seconds = self._run(tf.constant(until_steps, tf.int64), tf.constant(self._updates_per_call))
        self._metrics.add_seconds(**{name: float(part) for name, part in seconds.items()})
        rate = (int(self._agent.counters.updates) - before) / (time.perf_counter() - started)
        self._updates_per_call = max(round(rate * SECONDS_PER_CALL), 1)

    def _continues(self, until_steps: tf.Tensor) -> tf.Tensor:
        return (self._agent.counters.steps < until_steps) & self._agent.metrics.is_finite()

    def _run_fused(self, until_steps: tf.Tensor, updates: tf.Tensor) -> dict[str, tf.Tensor]:
        def update(index: tf.Tensor, continues: tf.Tensor) -> tf.Tensor:
            self._agent.learn(self.source.collect())
            return self._continues(until_steps)

        repeat(updates, update, True, as_long_as=lambda continues: continues)
        return {}

    def _run_piped(self, until_steps: tf.Tensor, updates: tf.Tensor) -> dict[str, tf.Tensor]:
        """TensorFlow does not order an iterator against variable writes: the timestamps do."""

        def update(index: tf.Tensor, last: _Lap) -> _Lap:
            with tf.control_dependencies([last.ended]), tf.device("/CPU:0"):
                rollout = self._rollouts.get_next()
            with tf.control_dependencies(tf.nest.flatten(rollout)):
                collected = tf.timestamp()
            with tf.control_dependencies([collected]):
                learnt = self._learn(rollout)
            with tf.control_dependencies([learnt]):
                collecting = last.collecting + (collected - last.ended)
                return _Lap(tf.timestamp(), collecting, self._continues(until_steps))

        first = _Lap(tf.timestamp(), tf.constant(0.0, tf.float64), tf.constant(True))
        last = repeat(updates, update, first, as_long_as=lambda lap: lap.continues)
        updating = last.ended - first.ended - last.collecting
        return {"collecting": last.collecting, "updating": updating}
