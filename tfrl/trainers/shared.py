"""Each actor applies its own gradients to the shared network, whenever it has them."""

import time

import tensorflow as tf

from tfrl.graphs import graph_function
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.planning.plan import Plan
from tfrl.trainers.actor import ActorOutput, FlatGradients, Weights, flatten, split_like
from tfrl.trainers.actor_pool import ActorPool
from tfrl.trainers.trainer import SECONDS_PER_CALL


class SharedNetworkTrainer:
    """No actor waits for another's rollout. They take turns only for the optimiser's step, and
    hold their gradients while the run logs, evaluates or saves.
    """

    def __init__(self, plan: Plan, agent: Agent, metrics: HostMetrics, start: int) -> None:
        self._agent, self._device = agent, plan.config.run.device_names[0]
        self._is_open = False
        self._until_steps = self._deadline = 0.0
        self._apply = graph_function(self._apply_gradients, jit=plan.config.run.jit)
        self._shared = agent.shared_variables()
        weights = Weights(int(agent.counters.updates), flatten(self._shared).numpy())
        self.source = ActorPool(plan, start, weights, metrics, self._receive, sends_gradients=True)
        self.prepare = self.source.start

    def advance(self, until_steps: int) -> None:
        with self.source.changed:
            self._until_steps, self._deadline = until_steps, time.monotonic() + SECONDS_PER_CALL
            self._is_open = True
            self.source.changed.notify_all()
            self.source.changed.wait_for(lambda: not self._is_open, SECONDS_PER_CALL)
            self._is_open = False

    def _receive(self, output: ActorOutput) -> None:
        with self.source.changed, tf.device(self._device):
            if not self.source.wait_for(lambda: self._is_open):
                return
            self.source.log_lag(output)
            vector, steps, is_finite = self._apply(output.payload)
            if is_finite:
                self.source.publish(vector.numpy())
            if (
                not is_finite
                or int(steps) >= self._until_steps
                or time.monotonic() > self._deadline
            ):
                self._is_open = False
                self.source.changed.notify_all()

    def _apply_gradients(self, sent: FlatGradients) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        agent = self._agent
        gradients = split_like(agent.policy.trainable_variables, sent.vector)
        agent.rewards.update(sent.seen.returns)
        agent.update((gradients, sent.metrics, sent.seen.steps > 0))
        agent.finish_rollout(sent.seen)
        return flatten(self._shared), agent.counters.steps.read_value(), agent.metrics.is_finite()
