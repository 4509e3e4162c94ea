"""Off-policy training: rollouts enter a replay buffer, and blocks of batches feed fused updates."""

import contextlib
import logging
import time
from typing import Any

import numpy as np

from tfrl.data.exploration import Explorer
from tfrl.data.logged import MixedReplay
from tfrl.data.prioritized import PrioritizedReplay
from tfrl.data.replay import Replay, UniformReplay
from tfrl.data.transitions import Transitions, Window
from tfrl.errors import InputError
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.networks.policy import PolicyNetwork
from tfrl.networks.torso import EPISODE_START
from tfrl.planning.plan import Plan
from tfrl.programs import Program, specs_like
from tfrl.seeds import derive_seed
from tfrl.trainers.blocks import BlockUpdates, largest_block
from tfrl.trainers.environments import as_arrays, open_collector
from tfrl.trainers.offline import RunData
from tfrl.trainers.trainer import SECONDS_PER_CALL
from tfrl.types import State, Tensors

log = logging.getLogger("tfrl")


class OffPolicyTrainer:
    def __init__(self, plan: Plan, agent: Agent, metrics: HostMetrics, start: int) -> None:
        self._plan, self._agent, self._metrics = plan, agent, metrics
        self.source = ReplayCollector(plan, agent, start)

    def prepare(self) -> None:
        plan, source = self._plan, self.source
        settings: Any = plan.config.algorithm
        in_a_rollout = settings.updates_per_step * settings.rollout_steps * plan.rows
        size = min(max(int(in_a_rollout), 1), largest_block(plan))
        self._updates = BlockUpdates(plan, self._agent, source.ring, size)
        source.closing.callback(self._updates.close)
        if source.data:
            source.data.start_normalizers()

    def advance(self, until_steps: int) -> None:
        source, deadline = self.source, time.perf_counter() + SECONDS_PER_CALL
        size = self._updates.size
        while source.steps < until_steps and (started := time.perf_counter()) < deadline:
            source.collect()
            collected = time.perf_counter()
            for errors in self._updates.run(int(source.pending_updates // size), source.sample):
                source.replay.report(errors)
                source.pending_updates -= size
            if source.pending_updates >= size:  # they did not stay finite
                return
            self._metrics.add_seconds(
                collecting=collected - started, updating=time.perf_counter() - collected
            )


class ReplayCollector:
    """Plays into a replay buffer, and counts the updates that its steps call for."""

    def __init__(self, plan: Plan, agent: Agent, start: int) -> None:
        config = plan.config
        settings: Any = config.algorithm
        self._settings = settings
        self._agent, self.steps, self.pending_updates = agent, start, 0.0
        self.ring = make_ring(plan, agent.policy)
        self.replay = self._make_replay(config.run.steps)
        self.data = RunData(plan, agent) if plan.dataset else None
        if self.data:
            self.replay = MixedReplay(self.replay, self.data.steps)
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
        self.closing = contextlib.ExitStack()
        self.closing.callback(self._collector.close)
        self.take_episodes, self.close = self._collector.take_episodes, self.closing.close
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

    def state(self) -> State:
        return {
            "collector": self._collector.state(),
            "replay": self.replay.state(),
            "generator": dict(self._generator.bit_generator.state),
            "pending_updates": self.pending_updates,
        } | (self.data.state() if self.data else {})

    def restore(self, state: State) -> bool:
        if self.data:
            self.data.restore(state)
        elif "data" in state:
            raise InputError("This run was saved with data. Give their path in data.path.")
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
        settings, ring = self._settings, self.ring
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
    inputs = policy.initial_inputs(1)
    blank = {name: np.array(x[0]) for name, x in inputs.items() if name != EPISODE_START}
    sizes = policy.codec.size, plan.rows, settings.buffer_size
    return UniformReplay(blank, *sizes, Window.of(plan.config), plan.facts.stacked)
