"""Off-policy training: rollouts enter a replay buffer, and blocks of batches feed fused updates."""

import logging
import reprlib
import time
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.data.collector import Collector
from tfrl.data.minibatches import pick
from tfrl.data.pipelines import from_host, pulled
from tfrl.data.prioritized import PrioritizedReplay
from tfrl.data.replay import Replay, Transitions, UniformReplay
from tfrl.data.rollout import Rollout
from tfrl.errors import InputError
from tfrl.graphs import graph_function, repeat
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.planning.plan import Plan
from tfrl.runtime import keep_freed_memory
from tfrl.seeds import derive_seed
from tfrl.trainers.environments import open_envs
from tfrl.trainers.trainer import SECONDS_PER_CALL
from tfrl.types import State

log = logging.getLogger("tfrl")

_MOST_UPDATES_IN_A_BLOCK = 32
_MOST_BYTES_IN_A_BLOCK = 2**27


class OffPolicyTrainer:
    def __init__(self, plan: Plan, agent: Agent, metrics: HostMetrics, start: int) -> None:
        keep_freed_memory()
        config, spaces = plan.config, plan.facts.spaces
        settings: Any = config.algorithm
        self._agent, self._metrics, self._settings = agent, metrics, settings
        self.source = ReplayCollector(plan, agent, start)

        # Updates accumulate by the step and run in blocks of one size, so they compile once.
        in_a_rollout = int(settings.updates_per_step * settings.rollout_steps * config.env.count)
        fitting = _MOST_BYTES_IN_A_BLOCK // (2 * settings.batch_size * spaces.step_bytes)
        self._block = max(min(in_a_rollout, fitting, _MOST_UPDATES_IN_A_BLOCK), 1)
        with tf.device("/CPU:0"):
            self._blocks = iter(self.source.samples((self._block, settings.batch_size)))
        self._update_block = graph_function(self._update_each, jit=config.run.jit)
        self._learn = graph_function(self._update_next_block)

    def prepare(self) -> None:
        self._learn.get_concrete_function()

    def advance(self, until_steps: int) -> None:
        source, deadline = self.source, time.perf_counter() + SECONDS_PER_CALL
        while source.steps < until_steps and (started := time.perf_counter()) < deadline:
            source.collect()
            collected = time.perf_counter()
            while source.pending_updates >= self._block and source.replay.ready:
                errors = self._learn().numpy()
                if not np.isfinite(errors).all():
                    return
                source.replay.report(errors)
                source.pending_updates -= self._block
            self._metrics.add_seconds(
                collecting=collected - started, updating=time.perf_counter() - collected
            )

    def _update_next_block(self) -> tf.Tensor:
        with tf.device("/CPU:0"):
            block = self._blocks.get_next()
        return self._update_block(block)

    def _update_each(self, block: Transitions) -> tf.Tensor:
        def update(index: tf.Tensor, errors: tf.TensorArray) -> tf.TensorArray:
            batch = pick(block, index)
            batch = batch._replace(reward=self._agent.rewards(batch.reward))
            return errors.write(index, self._checked(self._agent.update(batch), batch))

        return repeat(self._block, update, tf.TensorArray(tf.float32, self._block)).stack()

    def _checked(self, errors: Any, batch: Transitions) -> tf.Tensor:
        if errors is None and not getattr(self._settings, "prioritized", False):
            return tf.zeros_like(batch.reward)
        if getattr(errors, "shape", None) != batch.reward.shape:
            found = f"shape {errors.shape}" if tf.is_tensor(errors) else reprlib.repr(errors)
            raise InputError(
                f"The update of '{self._settings.name}' gave {found}; expected TD errors of shape "
                f"{batch.reward.shape}, which only algorithm.prioritized needs, or None."
            )
        return tf.abs(errors)


class ReplayCollector:
    """Plays into a replay buffer, and counts the updates that its steps call for."""

    def __init__(self, plan: Plan, agent: Agent, start: int) -> None:
        config = plan.config
        settings: Any = config.algorithm
        self._settings = settings
        self._agent, self.steps, self.pending_updates = agent, start, 0.0
        self.replay = self._make_replay(plan)
        self._generator = np.random.default_rng(derive_seed(config.run.seed, "replay"))
        if (warmup := settings.warmup_steps) >= config.run.steps:
            log.warning(
                f"The run ends within algorithm.warmup_steps ({warmup:,}), and cannot learn."
            )
        # A policy taken from another run fills the buffer better than chance would.
        random_steps = 0 if config.run.init_from else warmup
        envs, steps = open_envs(plan, start), agent.counters.steps
        self._collector = Collector(config, envs, agent.policy, lambda: steps < random_steps)
        self.take_episodes, self.close = self._collector.take_episodes, self._collector.close
        if config.env.backend == "graph":
            self._collect = graph_function(self._collect_and_count, jit=config.run.jit)
        else:
            self._collect = pulled(self._collect_and_count, config.run.device_names[0]).get_next

    def collect(self) -> None:
        rollout = tf.nest.map_structure(np.asarray, self._collect())
        self.replay.add(rollout)
        new_steps = int(rollout.valid.sum())
        self.steps += new_steps
        if self.replay.ready:
            past_warmup = min(new_steps, max(self.steps - self._settings.warmup_steps, 0))
            self.pending_updates += past_warmup * self._settings.updates_per_step

    def samples(self, shape: tuple[int, int]) -> tf.data.Dataset:
        policy, floats = self._agent.policy, tf.TensorSpec(shape, tf.float32)
        inputs = {
            leaf.name: tf.TensorSpec([*shape, *leaf.shape], leaf.stored_dtype)
            for leaf in policy.spaces.inputs
        }
        action = tf.TensorSpec([*shape, policy.codec.size], tf.float32)
        like = Transitions(inputs, action, floats, tf.TensorSpec(shape, tf.bool), inputs, floats)
        return from_host(lambda: self.replay.sample(shape, self._generator), like)

    def state(self) -> State:
        return {
            "collector": self._collector.state(),
            "replay": self.replay.state(),
            "generator": dict(self._generator.bit_generator.state),
            "pending_updates": self.pending_updates,
        }

    def restore(self, state: State) -> bool:
        self.replay.restore(state["replay"])
        self._generator.bit_generator.state = state["generator"]
        self.pending_updates = state["pending_updates"]
        return self._collector.restore(state["collector"])

    def _collect_and_count(self) -> Rollout:
        rollout = self._collector.collect()
        self._agent.finish_rollout(self._agent.begin_rollout(rollout)[1])
        return rollout

    def _make_replay(self, plan: Plan) -> Replay:
        settings, config, size = self._settings, plan.config, self._agent.policy.codec.size
        ring = UniformReplay(plan.facts.spaces, size, config.env.count, settings.buffer_size)
        if make_replay := getattr(self._agent.learner, "make_replay", None):
            return make_replay(ring)
        if not settings.prioritized:
            return ring
        ends = [0, config.run.steps], [settings.importance_exponent, 1.0]
        return PrioritizedReplay(
            ring, settings.priority_exponent, lambda: float(np.interp(self.steps, *ends))
        )
