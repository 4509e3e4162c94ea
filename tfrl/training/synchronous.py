"""On-policy training that collects and updates in turn, many times in one graph call."""

import time

import tensorflow as tf

from tfrl.agents.learner import Learner
from tfrl.envs.steps import Episodes, State
from tfrl.experience.collector import Collector
from tfrl.experience.pipelines import on_demand
from tfrl.training.devices import device_names
from tfrl.training.environments import open_envs
from tfrl.training.measures import Measures, Sums
from tfrl.training.plan import Plan
from tfrl.training.trainer import SECONDS_PER_CALL, compiled_update


class SynchronousTrainer:
    def __init__(self, plan: Plan, learner: Learner, start: int) -> None:
        config, device = plan.config, device_names(plan.config)[0]
        self._learner = learner
        self._collector = Collector(
            config,
            open_envs(plan, start),
            learner.network,
            whole_episodes=config.algorithm.name == "reinforce",
        )
        self._measures = Measures()
        self._updates_per_call = 1

        def collect() -> tf.Tensor:
            with tf.device(device):
                return self._collector.collect()

        if config.env.backend == "graph" and config.run.jit and len(config.run.devices) == 1:
            self._run = tf.function(self._run_fused, jit_compile=True)
        else:
            self._learn = compiled_update(config, learner)
            with tf.device("/CPU:0"):
                self._rollouts = iter(on_demand(collect))
            self._run = tf.function(self._run_piped)

    def advance(self, until_steps: int) -> None:
        started, before = time.perf_counter(), int(self._learner.clock.updates)
        seconds = self._run(tf.constant(until_steps, tf.int64), tf.constant(self._updates_per_call))
        self._measures.add_seconds(**{name: float(part) for name, part in seconds.items()})
        rate = (int(self._learner.clock.updates) - before) / (time.perf_counter() - started)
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

    def _goes_on(self, until_steps: tf.Tensor) -> tf.Tensor:
        return (self._learner.clock.steps < until_steps) & self._learner.meter.is_finite()

    def _run_fused(self, until_steps: tf.Tensor, updates: tf.Tensor) -> dict[str, tf.Tensor]:
        while updates > 0 and self._goes_on(until_steps):
            self._learner.learn(self._collector.collect())
            updates -= 1
        return {}

    def _run_piped(self, until_steps: tf.Tensor, updates: tf.Tensor) -> dict[str, tf.Tensor]:
        """TensorFlow does not order an iterator against variable writes: the timestamps do."""
        collecting = updating = tf.constant(0.0, tf.float64)
        updated, goes_on = tf.timestamp(), tf.constant(True)
        while updates > 0 and goes_on:
            with tf.control_dependencies([updated]), tf.device("/CPU:0"):
                rollout = self._rollouts.get_next()
            with tf.control_dependencies(tf.nest.flatten(rollout)):
                collected = tf.timestamp()
            with tf.control_dependencies([collected]):
                done = self._learn(rollout)
            collecting += collected - updated
            with tf.control_dependencies([done]):
                updated, goes_on = tf.timestamp(), self._goes_on(until_steps)
            updating += updated - collected
            updates -= 1
        return {"collecting": collecting, "updating": updating}
