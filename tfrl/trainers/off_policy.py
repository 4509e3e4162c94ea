"""Off-policy training: rollouts enter a replay buffer, and blocks of batches feed fused updates."""

import contextlib
import functools
import logging
import reprlib
import time
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.data.exploration import Explorer
from tfrl.data.minibatches import pick
from tfrl.data.pipelines import Feed
from tfrl.data.prioritized import PrioritizedReplay
from tfrl.data.replay import Replay, UniformReplay
from tfrl.data.transitions import Transitions, Window
from tfrl.errors import InputError, RunError
from tfrl.graphs import graph_function, repeat
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.networks.policy import PolicyNetwork
from tfrl.networks.torso import EPISODE_START
from tfrl.planning.plan import Plan
from tfrl.programs import Program, specs_like
from tfrl.runtime import keep_freed_memory
from tfrl.seeds import derive_seed
from tfrl.trainers.environments import as_arrays, open_collector
from tfrl.trainers.trainer import SECONDS_PER_CALL
from tfrl.types import State, Tensors

log = logging.getLogger("tfrl")

_MOST_UPDATES_IN_A_BLOCK = 32
_MOST_BYTES_IN_A_BLOCK = 2**27
_MOST_BYTES_IN_A_GPU_BLOCK = 2**24  # so that there is a next one to copy while one runs


class OffPolicyTrainer:
    def __init__(self, plan: Plan, agent: Agent, metrics: HostMetrics, start: int) -> None:
        keep_freed_memory()
        config, spaces = plan.config, plan.facts.spaces
        settings: Any = config.algorithm
        self._agent, self._metrics, self._settings = agent, metrics, settings
        self.source = ReplayCollector(plan, agent, start)

        # Updates accumulate by the step and run in blocks of one size, so they compile once.
        in_a_rollout = int(settings.updates_per_step * settings.rollout_steps * config.env.count)
        most_bytes = _MOST_BYTES_IN_A_BLOCK if config.run.is_on_cpu else _MOST_BYTES_IN_A_GPU_BLOCK
        fitting = most_bytes // (2 * settings.rows_in_batch(config.network) * spaces.step_bytes)
        self._block = max(min(in_a_rollout, fitting, _MOST_UPDATES_IN_A_BLOCK), 1)
        self._shape, self._run = (self._block, settings.batch_size), config.run

    def prepare(self) -> None:
        feed = self.source.open_feed(self._shape, self._run.device_names[0])
        update = graph_function(self._update_each, jit=self._run.jit)

        def update_next() -> Tensors:
            block = feed.iterator.get_next()
            with tf.device(self._run.device_names[0]):
                return {"errors": update(block)}

        self._feed, self._learn = feed, Program(update_next, jit=False)

    def advance(self, until_steps: int) -> None:
        source, deadline = self.source, time.perf_counter() + SECONDS_PER_CALL
        while source.steps < until_steps and (started := time.perf_counter()) < deadline:
            source.collect()
            collected = time.perf_counter()
            if source.replay.ready and not self._run_pending_updates():
                return
            self._metrics.add_seconds(
                collecting=collected - started, updating=time.perf_counter() - collected
            )

    def _run_pending_updates(self) -> bool:
        """Whether they stayed finite. A block is sampled and copied while the one before it runs,
        unless its priorities depend on that one.
        """
        source, sample = self.source, functools.partial(self.source.sample, self._shape)
        due, ordered = int(source.pending_updates // self._block), 0
        ahead = 0 if getattr(self._settings, "prioritized", False) else 1
        for index in range(due):
            while ordered < min(index + 1 + ahead, due):
                self._feed.put(sample)
                ordered += 1
            errors = self._learn()["errors"]
            if not np.isfinite(errors).all():
                if self._agent.metrics.is_finite():  # or the loop names the metric
                    raise RunError("The TD errors became NaN or infinite.")
                return False
            source.replay.report(errors)
            source.pending_updates -= self._block
        return True

    def _update_each(self, block: Transitions) -> tf.Tensor:
        scale = self._agent.rewards
        discounts = [self._settings.gamma**step for step in range(self._settings.n_steps)]

        def update(index: tf.Tensor, errors: tf.TensorArray) -> tf.TensorArray:
            batch = pick(block, index)
            batch = batch._replace(reward=tf.reduce_sum(scale(batch.reward) * discounts, axis=1))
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
        self._ring = make_ring(plan, agent.policy)
        self.replay = self._make_replay(config.run.steps)
        self._generator = np.random.default_rng(derive_seed(config.run.seed, "replay"))
        if (warmup := settings.warmup_steps) >= config.run.steps:
            log.warning(
                f"The run ends within algorithm.warmup_steps ({warmup:,}), and cannot learn."
            )
        # A policy taken from another run fills the buffer better than chance would.
        random_steps = 0 if config.run.init_from else warmup
        explorer = Explorer(config, agent.policy, lambda: agent.counters.steps < random_steps)
        self._collector = open_collector(plan, explorer, start)
        self._collect, self._jit = as_arrays(self._collector, config.run.jit), config.run.jit
        self._count: Program | None = None
        self._closing = contextlib.ExitStack()
        self._closing.callback(self._collector.close)
        self.take_episodes, self.close = self._collector.take_episodes, self._closing.close
        self.call_envs = self._collector.call_envs

    def collect(self) -> None:
        rollout = self._collect()
        # Only what the normalisers read crosses to the device.
        measured = {name: rollout.inputs[name] for name in self._agent.policy.normalizer.measured}
        parts = measured, rollout.reward, rollout.running_return, rollout.valid
        self._count = self._count or Program(self._add_to_counts, *specs_like(parts), jit=self._jit)
        self._count(*parts)
        self.replay.add(rollout)
        new_steps = int(rollout.valid.sum())
        self.steps += new_steps
        if self.replay.ready:
            past_warmup = min(new_steps, max(self.steps - self._settings.warmup_steps, 0))
            self.pending_updates += past_warmup * self._settings.updates_per_step

    def sample(self, shape: tuple[int, int]) -> Transitions:
        return self.replay.sample(shape, self._generator)

    def open_feed(self, shape: tuple[int, int], device: str) -> Feed:
        ring = self._ring
        batch = ring.window.cut(ring, np.zeros((1, shape[1] // ring.window.learnt), int))
        like = tf.nest.map_structure(
            lambda x: tf.TensorSpec([shape[0], *x.shape[1:]], x.dtype), batch
        )
        return self._closing.enter_context(contextlib.closing(Feed(like, device)))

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

    def _add_to_counts(self, *parts: Any) -> Tensors:
        seen = self._agent.measure(*parts)
        self._agent.rewards.update(seen.returns)
        self._agent.finish_rollout(seen)
        return {}

    def _make_replay(self, total_steps: int) -> Replay:
        settings, ring = self._settings, self._ring
        if make_replay := getattr(self._agent.learner, "make_replay", None):
            return make_replay(ring)
        if not settings.prioritized:
            return ring
        ends = [0, total_steps], [settings.importance_exponent, 1.0]
        return PrioritizedReplay(
            ring, settings.priority_exponent, lambda: float(np.interp(self.steps, *ends))
        )


def make_ring(plan: Plan, policy: PolicyNetwork) -> UniformReplay:
    settings: Any = plan.config.algorithm
    window = Window(
        settings.gamma, settings.n_steps, settings.sequence_steps if policy.torso.memory else 0
    )
    inputs = policy.initial_inputs(1)
    blank = {name: np.array(x[0]) for name, x in inputs.items() if name != EPISODE_START}
    sizes = policy.codec.size, plan.config.env.count, settings.buffer_size
    return UniformReplay(blank, *sizes, window, plan.facts.stacked)
