"""Off-policy training: rollouts enter a replay buffer, and blocks of batches feed fused updates."""

import time

import numpy as np
import tensorflow as tf

from tfrl.algorithms.sac import SoftActorCritic
from tfrl.algorithms.silcr import SelfImitationReplay
from tfrl.config.algorithms import OffPolicySettings, SACSettings, SILCRSettings
from tfrl.data.collector import Collector
from tfrl.data.expert import ExpertBuffer
from tfrl.data.minibatches import pick
from tfrl.data.pipelines import from_host, pulled
from tfrl.data.prioritized import PrioritizedReplay
from tfrl.data.replay import Replay, Transitions, UniformReplay
from tfrl.data.rollout import Rollout
from tfrl.envs.steps import Episodes
from tfrl.graphs import graph_function, repeat
from tfrl.planning.memory import step_bytes
from tfrl.planning.plan import Plan
from tfrl.seeds import derive_seed
from tfrl.trainers.devices import device_names
from tfrl.trainers.environments import open_envs
from tfrl.trainers.metrics import HostMetrics, Sums
from tfrl.trainers.trainer import SECONDS_PER_CALL
from tfrl.types import State

_MOST_UPDATES_IN_A_BLOCK = 32
_MOST_BYTES_IN_A_BLOCK = 2**27


class OffPolicyTrainer:
    def __init__(self, plan: Plan, learner: SoftActorCritic, start: int) -> None:
        config, spaces = plan.config, plan.facts.spaces
        assert isinstance(config.algorithm, OffPolicySettings)
        settings = self._settings = config.algorithm
        self._learner = learner
        self._steps, self._total_steps = start, config.run.steps
        # A policy taken from another run fills the buffer better than chance would.
        random_steps = 0 if config.run.init_from else settings.warmup_steps
        self._collector = Collector(
            config,
            open_envs(plan, start),
            learner.policy,
            warming_up=lambda: learner.counters.steps < random_steps,
        )
        self._replay = self._make_replay(plan)
        self._generator = np.random.default_rng(derive_seed(config.run.seed, "replay"))
        self._measures = HostMetrics()

        # Updates are earned by the step and spent in blocks of one size, so they compile once.
        self._pending_updates = 0.0
        earned = int(settings.updates_per_step * settings.rollout_steps * config.env.count)
        fitting = _MOST_BYTES_IN_A_BLOCK // (2 * settings.batch_size * step_bytes(spaces))
        self._block = max(min(earned, fitting, _MOST_UPDATES_IN_A_BLOCK), 1)

        shape = (self._block, settings.batch_size)
        with tf.device("/CPU:0"):
            blocks = from_host(
                lambda: self._replay.sample(shape, self._generator), self._like(shape)
            )
            self._blocks = iter(blocks)
        if config.env.backend == "graph":
            self._collect = graph_function(self._collect_and_count, jit=config.run.jit)
        else:
            self._collect = pulled(self._collect_and_count, device_names(config)[0]).get_next
        self._update_block = graph_function(self._update_each, jit=config.run.jit)
        self._learn = graph_function(self._update_next_block)

    def advance(self, until_steps: int) -> None:
        deadline = time.perf_counter() + SECONDS_PER_CALL
        while self._steps < until_steps and (started := time.perf_counter()) < deadline:
            rollout = tf.nest.map_structure(np.asarray, self._collect())
            self._replay.add(rollout)
            new_steps = int(rollout.valid.sum())
            self._steps += new_steps
            if self._replay.ready:
                past_warmup = min(new_steps, max(self._steps - self._settings.warmup_steps, 0))
                self._pending_updates += past_warmup * self._settings.updates_per_step
            collected = time.perf_counter()
            while self._pending_updates >= self._block and self._replay.ready:
                errors = self._learn().numpy()
                if not np.isfinite(errors).all():
                    return
                self._replay.report(errors)
                self._pending_updates -= self._block
            self._measures.add_seconds(
                collecting=collected - started, updating=time.perf_counter() - collected
            )

    def take_episodes(self) -> Episodes:
        return self._collector.env.take_episodes()

    def take_measures(self) -> Sums:
        return self._measures.take()

    def state(self) -> State:
        return {
            "collector": self._collector.state(),
            "replay": self._replay.state(),
            "generator": dict(self._generator.bit_generator.state),
            "credit": self._pending_updates,
        }

    def restore(self, state: State) -> bool:
        self._replay.restore(state["replay"])
        self._generator.bit_generator.state = state["generator"]
        self._pending_updates = state["credit"]
        return self._collector.restore(state["collector"])

    def close(self) -> None:
        self._collector.env.close()

    def _collect_and_count(self) -> Rollout:
        rollout, learner = self._collector.collect(), self._learner
        learner.policy.normalizer.update(
            learner.policy.normalizer.moments(rollout.inputs, rollout.valid)
        )
        learner.rewards.update(learner.rewards.moments(rollout.running_return, rollout.valid))
        learner.counters.steps.assign_add(tf.math.count_nonzero(rollout.valid))
        return rollout

    def _update_next_block(self) -> tf.Tensor:
        with tf.device("/CPU:0"):
            block = self._blocks.get_next()
        return self._update_block(block)

    def _update_each(self, block: Transitions) -> tf.Tensor:
        def update(index: tf.Tensor, errors: tf.TensorArray) -> tf.TensorArray:
            return errors.write(index, self._learner.update(pick(block, index)))

        return repeat(self._block, update, tf.TensorArray(tf.float32, self._block)).stack()

    def _make_replay(self, plan: Plan) -> Replay:
        settings, spaces, size = self._settings, plan.facts.spaces, self._learner.policy.codec.size
        ring = UniformReplay(spaces, size, plan.config.env.count, settings.buffer_size)
        if isinstance(settings, SILCRSettings):
            return SelfImitationReplay(
                ring, ExpertBuffer(spaces, size, settings.expert_buffer_size)
            )
        if isinstance(settings, SACSettings) and settings.prioritized:
            ends = [0, self._total_steps], [settings.importance_exponent, 1.0]
            return PrioritizedReplay(
                ring, settings.priority_exponent, lambda: float(np.interp(self._steps, *ends))
            )
        return ring

    def _like(self, shape: tuple[int, int]) -> Transitions:
        policy, floats = self._learner.policy, tf.TensorSpec(shape, tf.float32)
        inputs = {
            leaf.name: tf.TensorSpec([*shape, *leaf.shape], leaf.stored_dtype)
            for leaf in policy.spaces.inputs
        }
        action = tf.TensorSpec([*shape, policy.codec.size], tf.float32)
        return Transitions(inputs, action, floats, tf.TensorSpec(shape, tf.bool), inputs, floats)
