"""Actors fill a bounded queue with rollouts, and `tf.data` batches it for the learner."""

import collections
import time
from typing import Any

import tensorflow as tf

from tfrl.data import pipelines
from tfrl.data.rollout import Rollout
from tfrl.graphs import graph_function
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.planning.plan import Plan
from tfrl.programs import specs_like
from tfrl.trainers.actor import ActorOutput, Weights, flatten
from tfrl.trainers.actor_pool import ActorPool
from tfrl.trainers.trainer import SECONDS_PER_CALL, compiled_update
from tfrl.types import Tensors
from tfrl.variables import named_variables


class QueuedTrainer:
    def __init__(self, plan: Plan, agent: Agent, metrics: HostMetrics, start: int) -> None:
        config = plan.config
        settings: Any = config.algorithm
        self._agent, self._metrics, self._device = agent, metrics, config.run.device_names[0]
        self._batch_size = settings.batch_size
        self._capacity = max(settings.queue_size, -(-self._batch_size // plan.rows))
        self._queue: collections.deque[ActorOutput] = collections.deque()
        self._unrolls = 0  # delivered and not yet learnt from
        self._batches: Any = None
        self._learn = compiled_update(agent, config.run)
        self._step = graph_function(self._learn_next_batch)
        self._shared = [*named_variables(agent.policy).values()]
        weights = Weights(int(agent.counters.updates), flatten(self._shared).numpy())
        self.source = ActorPool(
            plan, start, weights, metrics, self._put, pull_every=settings.pull_every
        )
        self.prepare = self.source.start

    def advance(self, until_steps: int) -> None:
        deadline = time.perf_counter() + SECONDS_PER_CALL
        continues = True
        while continues and (started := time.perf_counter()) < deadline:
            # Waiting here, and not inside the pipeline, leaves this thread free to hear a signal.
            with self.source.changed:
                has_batch = self.source.changed.wait_for(
                    lambda: self._unrolls >= self._batch_size, SECONDS_PER_CALL
                )
                self._unrolls -= self._batch_size * has_batch
            ready = time.perf_counter()
            if has_batch:
                self._metrics.add({"actors/queue_depth": len(self._queue)})
                self._batches = self._batches or self._open_pipeline()
                after = self._step()
                continues = bool(after["is_finite"]) and int(after["steps"]) < until_steps
                if after["is_finite"]:
                    self.source.publish(after["weights"].numpy())
            self._metrics.add_seconds(waiting=ready - started, updating=time.perf_counter() - ready)

    def _open_pipeline(self) -> tf.data.Iterator:
        like = specs_like(self._queue[0].payload)
        with tf.device("/CPU:0"):
            batches = pipelines.in_batches(pipelines.from_host(self._get, like), self._batch_size)
            return iter(pipelines.prefetched_to(self._device, batches))

    def _learn_next_batch(self) -> Tensors:
        outcome = self._learn(self._batches.get_next())
        with tf.control_dependencies(list(outcome.values())):
            return outcome | {"weights": flatten(self._shared)}

    def _put(self, output: ActorOutput) -> None:
        with self.source.changed:
            if self.source.wait_for(lambda: len(self._queue) < self._capacity):
                self._queue.append(output)
                self._unrolls += output.payload.valid.shape[1]
                self.source.changed.notify_all()

    def _get(self) -> Rollout:
        with self.source.changed:
            if not self.source.wait_for(lambda: self._queue):
                raise StopIteration  # which ends the dataset
            output = self._queue.popleft()
            self.source.changed.notify_all()
        self.source.log_lag(output)
        return output.payload
