"""IMPALA: actors fill a bounded queue, and `tf.data` batches it for the learner."""

import collections
import threading
import time

import tensorflow as tf

from tfrl.config.algorithms import ImpalaSettings
from tfrl.data import pipelines
from tfrl.data.rollout import Rollout
from tfrl.graphs import graph_function
from tfrl.learning.learner import Learner
from tfrl.planning.plan import Plan
from tfrl.trainers.actor import ActorOutput
from tfrl.trainers.actor_pool import ActorPool, ActorTrainer
from tfrl.trainers.devices import device_names
from tfrl.trainers.trainer import SECONDS_PER_CALL, compiled_update
from tfrl.trainers.weights import ParameterStore, pack


class QueuedTrainer(ActorTrainer):
    def __init__(self, plan: Plan, learner: Learner, start: int) -> None:
        config = plan.config
        assert isinstance(config.algorithm, ImpalaSettings)
        self._learner, self._device = learner, device_names(config)[0]
        self._batch_size = config.algorithm.batch_size
        self._capacity = max(config.algorithm.queue_size, -(-self._batch_size // config.env.count))
        self._queue: collections.deque[ActorOutput] = collections.deque()
        self._changed = threading.Condition()
        self._unrolls = 0  # delivered and not yet learnt from
        self._closed = False
        self._batches: tf.data.Iterator | None = None
        self._learn = compiled_update(config, learner)
        self._step = graph_function(self._learn_next_batch)
        self._store = ParameterStore(learner)
        self._pool = ActorPool(plan, start, self._store, self._put)

    def advance(self, until_steps: int) -> None:
        deadline = time.perf_counter() + SECONDS_PER_CALL
        continues = True
        while continues and (started := time.perf_counter()) < deadline:
            # Waiting here, and not inside the pipeline, leaves this thread free to hear a signal.
            with self._changed:
                has_batch = self._changed.wait_for(
                    lambda: self._unrolls >= self._batch_size, SECONDS_PER_CALL
                )
                self._unrolls -= self._batch_size * has_batch
            ready = time.perf_counter()
            if has_batch:
                self._pool.measures.add("actors/queue_depth", len(self._queue))
                self._batches = self._batches or self._open_pipeline()
                weights, steps, is_finite = self._step()
                continues = bool(is_finite) and int(steps) < until_steps
                if is_finite:
                    self._store.publish(weights.numpy())
            self._pool.measures.add_seconds(
                waiting=ready - started, updating=time.perf_counter() - ready
            )

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._pool.close()

    def _open_pipeline(self) -> tf.data.Iterator:
        like = tf.nest.map_structure(
            lambda array: tf.TensorSpec(array.shape, array.dtype), self._queue[0].payload
        )
        with tf.device("/CPU:0"):
            batches = pipelines.in_batches(pipelines.from_host(self._get, like), self._batch_size)
            return iter(pipelines.prefetched_to(self._device, batches))

    def _learn_next_batch(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        assert self._batches is not None
        learner = self._learner
        with tf.control_dependencies([self._learn(self._batches.get_next())]):
            return pack(learner), learner.counters.steps.read_value(), learner.meter.is_finite()

    def _put(self, output: ActorOutput) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._queue) < self._capacity)
            if not self._closed:
                self._queue.append(output)
                self._unrolls += output.payload.valid.shape[1]
                self._changed.notify_all()

    def _get(self) -> Rollout:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._queue)
            if not self._queue:
                raise StopIteration  # which ends the dataset
            output = self._queue.popleft()
            self._changed.notify_all()
        self._pool.measures.add("actors/policy_lag", self._store.newest.version - output.version)
        return output.payload
