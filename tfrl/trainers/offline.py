"""Offline training: blocks of batches come from the run's data, and a step is an update."""

import contextlib
import math
import time
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.data.logged import LoggedSteps
from tfrl.data.minibatches import pick
from tfrl.data.transitions import Transitions, Window
from tfrl.envs.calls import EnvCall
from tfrl.errors import InputError
from tfrl.graphs import graph_function
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics, Sums
from tfrl.planning.plan import Plan
from tfrl.seeds import derive_seed
from tfrl.trainers.blocks import BlockUpdates, largest_block
from tfrl.trainers.trainer import SECONDS_PER_CALL
from tfrl.types import State

_MEASURED_BYTES = 2**22  # at once
_HELD_OUT_BATCHES = 64


class RunData:
    """The logged steps of any run that has them."""

    def __init__(self, plan: Plan, agent: Agent) -> None:
        assert plan.dataset is not None
        self._config, self._agent, self._is_new = plan.config, agent, True
        bootstraps = "critic" in plan.config.algorithm.supports
        self.steps = LoggedSteps(plan.dataset, agent.policy, Window.of(plan.config), bootstraps)

    def start_normalizers(self) -> None:
        """A policy from another run keeps its own scale for observations."""
        agent, steps = self._agent, self.steps
        agent.largest_reward.assign(np.abs(steps.dataset.reward).max())
        if not self._is_new:
            return
        returns = steps.dataset.running_returns(self._config.algorithm.gamma)
        pieces = len(steps.rows) * agent.policy.spaces.step_bytes // _MEASURED_BYTES + 1
        for rows in np.array_split(steps.rows, min(pieces, len(steps.rows))):
            beyond = np.append(rows, 0)[:, None]  # a rollout has one more row of inputs
            inputs = {x: steps.inputs[x].take(beyond, 0) for x in agent.policy.normalizer.measured}
            outcome = steps.dataset.reward[rows, None], returns[rows, None]
            seen = agent.measure(inputs, *outcome, np.ones((len(rows), 1), bool))
            agent.rewards.update(seen.returns)
            if not self._config.run.init_from:
                agent.policy.normalizer.update(seen.observations)

    def state(self) -> State:
        return {"data": self.steps.dataset.fingerprint}

    def restore(self, state: State) -> None:
        self._is_new = False
        if state.get("data") != self.steps.dataset.fingerprint:
            raise InputError(
                f"The data at {self._config.data.path} have changed since this run was saved. Put "
                "them back, or start a new run on them with run.init_from."
            )


class OfflineTrainer:
    """It is its own `Source`."""

    def __init__(self, plan: Plan, agent: Agent, metrics: HostMetrics, start: int) -> None:
        self._plan, self._agent, self._done, run = plan, agent, start, plan.config.run
        self.source, self._data = self, RunData(plan, agent)
        self._generator = np.random.default_rng(derive_seed(run.seed, "replay"))
        self._held_out = self._data.steps.hold_out() if run.holds_out else None
        self._closing = contextlib.ExitStack()
        self.close = self._closing.close

    def prepare(self) -> None:
        plan, run, agent = self._plan, self._plan.config.run, self._agent
        # Blocks of this size end exactly where each log, evaluation and the run's end fall due.
        stride = math.gcd(self._done, run.steps, run.log_every, run.eval_every)
        size = max(n for n in range(1, largest_block(plan) + 1) if stride % n == 0)
        self._updates = BlockUpdates(plan, agent, self._data.steps, size)
        self._closing.callback(self._updates.close)
        self._data.start_normalizers()
        self._blocks_per_call = 1
        if run.holds_out:
            learner: Any = agent.learner
            self._loss = graph_function(lambda x: learner.loss(pick(x, 0)), jit=run.jit)

    def advance(self, until_steps: int) -> None:
        started, size = time.perf_counter(), self._updates.size
        blocks = min(math.ceil((until_steps - self._done) / size), self._blocks_per_call)
        self._done += size * sum(1 for _ in self._updates.run(blocks, self._sample))
        rate = blocks / (time.perf_counter() - started)
        self._blocks_per_call = max(round(rate * SECONDS_PER_CALL), 1)

    def held_out_loss(self) -> float:
        """On the same batches each time, which are spread evenly over the held-out steps."""
        steps = self._data.steps
        settings: Any = self._plan.config.algorithm
        assert self._held_out is not None
        size = settings.batch_size // steps.window.learnt
        count = min(math.ceil(len(self._held_out) / size), _HELD_OUT_BATCHES) * size
        drawn = self._held_out[np.arange(count) * len(self._held_out) // count]
        batches = (steps.window.cut(steps, rows) for rows in drawn.reshape(-1, 1, size))
        return float(tf.reduce_mean([self._loss(batch) for batch in batches]))

    def take_episodes(self) -> Sums:
        return {}

    def call_envs(self, call: EnvCall) -> list[Any]:
        raise InputError("call_envs reaches training envs, and an offline run has none.")

    def state(self) -> State:
        return self._data.state() | {"generator": dict(self._generator.bit_generator.state)}

    def restore(self, state: State) -> bool:
        self._data.restore(state)
        self._generator.bit_generator.state = state["generator"]
        return True

    def _sample(self, shape: tuple[int, int]) -> Transitions:
        return self._data.steps.sample(shape, self._generator)
