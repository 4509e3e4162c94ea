"""On-policy training, which collects and updates in turn."""

import functools
import time

import tensorflow as tf

from tfrl.config.sections import RunSettings
from tfrl.data.exploration import Explorer
from tfrl.data.graph_collector import GraphCollector
from tfrl.data.host_collector import HostCollector
from tfrl.data.pipelines import from_host
from tfrl.data.rollout import Rollout
from tfrl.graphs import graph_function, repeat
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.planning.plan import Plan
from tfrl.programs import Program, fetcher
from tfrl.trainers.environments import open_collector
from tfrl.trainers.trainer import SECONDS_PER_CALL, Trainer
from tfrl.types import Tensors


def make_trainer(plan: Plan, agent: Agent, metrics: HostMetrics, start: int) -> Trainer:
    collector = open_collector(plan, Explorer(plan.config, agent.policy), start)
    if isinstance(collector, HostCollector):
        return HostTrainer(plan.config.run, agent, collector, metrics)
    return FusedTrainer(plan.config.run, agent, collector)


class HostTrainer:
    """Each rollout crosses to the learner's device once, through `tf.data`."""

    def __init__(
        self, settings: RunSettings, agent: Agent, source: HostCollector, metrics: HostMetrics
    ) -> None:
        self._settings, self._agent, self.source, self._metrics = settings, agent, source, metrics
        self._waiting: list[Rollout] = []

    def prepare(self) -> None:
        @functools.partial(graph_function, jit=self._settings.is_one_program)
        def learn(rollout: Rollout) -> Tensors:
            self._agent.learn(rollout)
            return self._agent.outcome()

        # Drawing here saves the collector a call. XLA would make other numbers of the same seeds.
        specs = self.source.specs()
        self._learn = Program(lambda x: learn(x) | self.source.draw(), specs, jit=False)
        with tf.device("/CPU:0"):
            self._fetch = fetcher(from_host(self._waiting.pop, specs))

    def advance(self, until_steps: int) -> None:
        deadline = time.perf_counter() + SECONDS_PER_CALL
        while (started := time.perf_counter()) < deadline:
            self._waiting.append(self.source.collect())
            collected = time.perf_counter()
            after = self.source.drawn = self._learn.on_tensors(self._fetch())
            updating = time.perf_counter() - collected
            self._metrics.add_seconds(collecting=collected - started, updating=updating)
            if after["steps"] >= until_steps or not after["is_finite"]:
                return


class FusedTrainer:
    """Many rollouts and updates in one call, which is one XLA program on a single device."""

    def __init__(self, settings: RunSettings, agent: Agent, source: GraphCollector) -> None:
        self._agent, self.source, self._updates_per_call = agent, source, 1
        self._collect = source.collect
        if not settings.is_one_program:
            self._collect = graph_function(source.collect, jit=settings.jit)
        self._run = graph_function(self._run_updates, jit=settings.is_one_program)

    def prepare(self) -> None:
        self._run.get_concrete_function(tf.TensorSpec([], tf.int64), tf.TensorSpec([], tf.int32))

    def advance(self, until_steps: int) -> None:
        started, before = time.perf_counter(), int(self._agent.counters.updates)
        self._run(tf.constant(until_steps, tf.int64), tf.constant(self._updates_per_call))
        rate = (int(self._agent.counters.updates) - before) / (time.perf_counter() - started)
        self._updates_per_call = max(round(rate * SECONDS_PER_CALL), 1)

    def _run_updates(self, until_steps: tf.Tensor, updates: tf.Tensor) -> None:
        agent = self._agent

        def update(index: tf.Tensor, continues: tf.Tensor) -> tf.Tensor:
            agent.learn(self._collect())
            return (agent.counters.steps < until_steps) & agent.metrics.is_finite()

        repeat(updates, update, True, as_long_as=lambda continues: continues)
