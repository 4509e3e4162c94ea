"""Evaluation during training, on envs and seeds of its own."""

import contextlib
import itertools
import math
from collections.abc import Callable

import numpy as np

from tfrl.envs.vector.subprocesses import SubprocessGroup
from tfrl.envs.vector.sync import SyncGroup
from tfrl.evaluation import video
from tfrl.evaluation.players import policy_player
from tfrl.evaluation.scoring import Evaluation, envs_to_open, group_spec, score
from tfrl.inference.policy import Policy
from tfrl.planning.plan import Plan
from tfrl.seeds import borrowed_global_generators

_CLIP_STEPS = 300
_CLIP_STRIDE = 2
_CLIP_WIDTH = 320


class Evaluator:
    """`check` is called at every step, and may raise to end an evaluation early."""

    def __init__(self, plan: Plan, policy: Policy, check: Callable[[], None]) -> None:
        run, name = plan.config.run, plan.config.env.id
        spaces = plan.facts.spaces.without(plan.config.network.critic_only)
        self._check, self._cut_at = check, plan.facts.cut_at(run.eval_max_steps)
        self._seeds = range(run.eval_seed, run.eval_seed + run.eval_episodes)
        self._player = policy_player(policy, spaces, stochastic=False)
        count = envs_to_open(plan.factory, run.eval_episodes)
        spec = group_spec(
            name, spaces, count, run.eval_max_steps, plan.facts.uses_global_generators
        )
        with contextlib.ExitStack() as stack, borrowed_global_generators(run.eval_seed):
            is_apart = plan.config.env.backend == "subprocess"
            group = (
                SubprocessGroup(plan.factory, spec, 1)
                if is_apart
                else SyncGroup.make(plan.factory, spec)
            )
            self._group = stack.enter_context(contextlib.closing(group))
            if is_apart:
                group.state()  # its worker must start now, not after hours
            if run.video:
                self._drawn = stack.enter_context(video.open_drawing_env(plan.factory))
                length = min(_CLIP_STEPS, run.eval_max_steps)
                self._drawn_group = SyncGroup([self._drawn], group_spec(name, spaces, 1, length))
            self.close = stack.pop_all().close

    def evaluate(self) -> Evaluation:
        with borrowed_global_generators(self._seeds[0]):  # in case the probe missed their use
            return score(
                self._player, self._group, self._seeds, cut_at=self._cut_at, watch=self._check
            )

    def clip(self) -> tuple[list[np.ndarray], float]:
        """Small frames from the start of one episode, and their rate."""
        frames, is_drawn = [], itertools.cycle([True] + [False] * (_CLIP_STRIDE - 1))

        def watch() -> None:
            self._check()
            if next(is_drawn):
                frame = video.frame_of(self._drawn)
                shrink = math.ceil(frame.shape[1] / _CLIP_WIDTH)
                frames.append(frame[::shrink, ::shrink].copy())

        score(self._player, self._drawn_group, self._seeds[:1], watch=watch)
        return frames, video.frame_rate(self._drawn) / _CLIP_STRIDE
