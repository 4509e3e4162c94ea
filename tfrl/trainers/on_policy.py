"""On-policy training that collects and updates in turn, many times in one graph call."""

import time
from typing import NamedTuple

import tensorflow as tf

from tfrl.data.collector import Collector
from tfrl.data.pipelines import pulled
from tfrl.envs.steps import Episodes
from tfrl.graphs import graph_function, repeat
from tfrl.learning.learner import Learner
from tfrl.planning.plan import Plan
from tfrl.trainers.devices import device_names
from tfrl.trainers.environments import open_envs
from tfrl.trainers.metrics import HostMetrics, Sums
from tfrl.trainers.trainer import SECONDS_PER_CALL, compiled_update
from tfrl.types import State


class _Lap(NamedTuple):
    ended: tf.Tensor  # when the last update ended
    collecting: tf.Tensor  # seconds so far
    continues: tf.Tensor


class OnPolicyTrainer:
    def __init__(self, plan: Plan, learner: Learner, start: int) -> None:
        config, device = plan.config, device_names(plan.config)[0]
        self._learner = learner
        self._collector = Collector(
            config,
            open_envs(plan, start),
            learner.network,
            whole_episodes=config.algorithm.name == "reinforce",
        )
        self._measures = HostMetrics()
        self._updates_per_call = 1

        if config.env.backend == "graph" and config.run.jit and len(config.run.devices) == 1:
            self._run = graph_function(self._run_fused, jit=True)
        else:
            self._learn = compiled_update(config, learner)
            self._rollouts = pulled(self._collector.collect, device)
            self._run = graph_function(self._run_piped)

    def advance(self, until_steps: int) -> None:
        started, before = time.perf_counter(), int(self._learner.counters.updates)
        seconds = self._run(tf.constant(until_steps, tf.int64), tf.constant(self._updates_per_call))
        self._measures.add_seconds(**{name: float(part) for name, part in seconds.items()})
        rate = (int(self._learner.counters.updates) - before) / (time.perf_counter() - started)
        self._updates_per_call = max(round(rate * SECONDS_PER_CALL), 1)

    def take_episodes(self) -> Episodes:
        return self._collector.env.take_episodes()

    def take_measures(self) -> Sums:
        return self._measures.take()

    def state(self) -> State:
        return {"collector": self._collector.state()}

    def restore(self, state: State) -> bool:
        return self._collector.restore(state["collector"])

    def close(self) -> None:
        self._collector.env.close()

    def _continues(self, until_steps: tf.Tensor) -> tf.Tensor:
        return (self._learner.counters.steps < until_steps) & self._learner.meter.is_finite()

    def _run_fused(self, until_steps: tf.Tensor, updates: tf.Tensor) -> dict[str, tf.Tensor]:
        def update(index: tf.Tensor, continues: tf.Tensor) -> tf.Tensor:
            self._learner.learn(self._collector.collect())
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
