"""Evaluation during training, on envs and seeds of its own."""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrl.envs.steps import Steps
from tfrl.envs.vector.subprocesses import SubprocessGroup
from tfrl.envs.vector.sync import SyncGroup
from tfrl.evaluation import video
from tfrl.evaluation.players import Player, policy_player, random_player
from tfrl.evaluation.scoring import Evaluation, envs_to_open, group_spec, score
from tfrl.inference.policy import Policy
from tfrl.leaves import Leaf
from tfrl.planning.plan import Plan
from tfrl.seeds import borrowed_global_generators
from tfrl.types import Arrays

_CLIP_STEPS = 300
_CLIP_STRIDE = 2
_CLIP_WIDTH = 320


class Evaluator:
    """`check` is called at every step, and may raise to end an evaluation early."""

    def __init__(self, plan: Plan, policy: Policy, check: Callable[[], None]) -> None:
        run, factory, facts = plan.config.run, plan.eval_factory, plan.eval_facts
        name, spaces = factory.settings.id, facts.spaces.without(plan.config.network.critic_only)
        self._spaces, self._check, self._cut_at = spaces, check, facts.cut_at(run.eval_max_steps)
        self._seeds = range(run.eval_seed, run.eval_seed + run.eval_episodes)
        self._metric_key = run.metric.key
        self._player = policy_player(policy, spaces, stochastic=False)
        count = envs_to_open(factory, run.eval_episodes)
        spec = group_spec(name, spaces, count, run.eval_max_steps, facts.uses_global_generators)
        self._factory, self._spec, self._is_used = factory, spec, False
        self._may_remember = not factory.is_stock or bool(factory.settings.wrappers)
        self._is_apart = plan.config.env.backend == "subprocess" and factory.can_be_sent
        with contextlib.ExitStack() as stack, borrowed_global_generators(run.eval_seed):
            self._group = self._open()  # now, so that a failure does not come after hours
            stack.callback(lambda: self._group.close())
            if run.video:
                self._drawn = stack.enter_context(video.open_drawing_env(factory))
                length = min(_CLIP_STEPS, run.eval_max_steps)
                self._drawn_group = SyncGroup([self._drawn], group_spec(name, spaces, 1, length))
            self.close = stack.pop_all().close

    def evaluate(self) -> tuple[Evaluation, np.ndarray]:
        """Also the shares `[2, entries]` of steps with each float action at each of its bounds."""
        boxes = [leaf for leaf in self._spaces.continuous_actions if leaf.is_float]
        counts = [np.zeros((2, leaf.size)) for leaf in boxes]
        steps_played = 0

        def play(steps: Steps, playing: np.ndarray, state: Any) -> tuple[Arrays, Any]:
            nonlocal steps_played
            actions, state = self._player(steps, playing, state)
            steps_played += playing.sum()
            for leaf, count in zip(boxes, counts, strict=True):
                count += _at_bounds(leaf, actions[leaf.name][playing])
            return actions, state

        result = self._score(play, self._cut_at)
        return result, np.hstack([np.zeros((2, 0)), *counts]) / steps_played

    def random_returns(self) -> list[float]:
        """Of the same episodes, with uniformly random actions."""
        return self._score(random_player(self._spaces)).returns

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

    def _open(self) -> SyncGroup | SubprocessGroup:
        arguments = self._factory, self._spec
        group = SubprocessGroup(*arguments, 1) if self._is_apart else SyncGroup.make(*arguments)
        try:
            group.restart([0])  # as `tfrl.evaluate` does, to learn the spaces
        except BaseException:
            group.close()
            raise
        return group

    def _score(self, player: Player, cut_at: int | None = None) -> Evaluation:
        """A user's env or wrapper may carry state between episodes, so each score has new ones."""
        with borrowed_global_generators(self._seeds[0]):  # in case the probe missed their use
            if self._is_used and self._may_remember:
                self._group.close()
                self._group = self._open()
            self._is_used = True
            group, seeds, key = self._group, self._seeds, self._metric_key
            return score(player, group, seeds, cut_at=cut_at, watch=self._check, all_or_none=key)


def _at_bounds(leaf: Leaf, actions: np.ndarray) -> np.ndarray:
    """How many of the actions are within a hundredth of the range from each bound."""
    low, high = (
        np.where(leaf.is_bounded & (leaf.low < leaf.high), x, np.nan).astype(float)
        for x in (leaf.low, leaf.high)
    )
    share = ((actions - low) / (high - low)).reshape(len(actions), -1)
    return np.array([share < 0.01, share > 0.99]).sum(axis=1)
