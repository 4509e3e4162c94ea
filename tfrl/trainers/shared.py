"""A3C: each worker applies its own gradients to the shared network, whenever it has them."""

import threading
import time

import tensorflow as tf

from tfrl.graphs import graph_function
from tfrl.learning.learner import Learner
from tfrl.planning.plan import Plan
from tfrl.trainers.actor import ActorOutput, Gradients
from tfrl.trainers.actor_pool import ActorPool, ActorTrainer
from tfrl.trainers.devices import device_names
from tfrl.trainers.trainer import SECONDS_PER_CALL
from tfrl.trainers.weights import ParameterStore, pack, split_like


class SharedNetworkTrainer(ActorTrainer):
    """No worker waits for another's rollout. They take turns only for the optimiser's step, and
    hold their gradients while the run logs, evaluates or saves.
    """

    def __init__(self, plan: Plan, learner: Learner, start: int) -> None:
        self._learner, self._device = learner, device_names(plan.config)[0]
        self._turn = threading.Condition()
        self._is_open = self._closed = False
        self._until_steps = self._deadline = 0.0
        self._apply = graph_function(self._apply_gradients, jit=plan.config.run.jit)
        self._store = ParameterStore(learner)
        self._pool = ActorPool(plan, start, self._store, self._receive)

    def advance(self, until_steps: int) -> None:
        with self._turn:
            self._until_steps, self._deadline = until_steps, time.monotonic() + SECONDS_PER_CALL
            self._is_open = True
            self._turn.notify_all()
            self._turn.wait_for(lambda: not self._is_open, SECONDS_PER_CALL)
            self._is_open = False

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._turn.notify_all()
        self._pool.close()

    def _receive(self, output: ActorOutput) -> None:
        with self._turn, tf.device(self._device):
            self._turn.wait_for(lambda: self._is_open or self._closed)
            if self._closed:
                return
            self._pool.measures.add(
                "actors/policy_lag", self._store.newest.version - output.version
            )
            weights, steps, is_finite = self._apply(output.payload)
            if is_finite:
                self._store.publish(weights.numpy())
            if (
                not is_finite
                or int(steps) >= self._until_steps
                or time.monotonic() > self._deadline
            ):
                self._is_open = False
                self._turn.notify_all()

    def _apply_gradients(self, sent: Gradients) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        learner, variables = self._learner, self._learner.network.trainable_variables
        weight_norm = tf.linalg.global_norm([variable.value for variable in variables])
        metrics = sent.metrics | {"train/weight_norm": weight_norm}
        learner.rewards.update(sent.seen.returns)
        learner.apply(split_like(variables, sent.flat), metrics, sent.seen.steps > 0)
        learner.finish_update(sent.seen)
        return pack(learner), learner.counters.steps.read_value(), learner.meter.is_finite()
