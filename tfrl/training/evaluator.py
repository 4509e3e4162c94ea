"""Evaluation during training, on envs and seeds of its own."""

import contextlib
import math
from collections.abc import Callable, Sequence

import gymnasium as gym
import numpy as np

from tfrl.evaluation import video
from tfrl.evaluation.isolated import IsolatedEnvs
from tfrl.evaluation.players import Episode, batched_player
from tfrl.evaluation.scoring import Evaluation, envs_to_open, score
from tfrl.inference.policy import Policy
from tfrl.planning.plan import Plan
from tfrl.seeds import borrowed_global_generators

_CLIP_STEPS = 300
_CLIP_STRIDE = 2
_CLIP_WIDTH = 320


class Evaluator:
    """`check` is called at every step, and may raise to end an evaluation early."""

    def __init__(self, plan: Plan, policy: Policy, check: Callable[[], None]) -> None:
        self._settings, self._name, self._check = plan.config.run, plan.config.env.id, check
        self._player = batched_player(policy, plan.facts.spaces, stochastic=False)
        self._isolated: IsolatedEnvs | None = None
        self._envs: Sequence[gym.Env]
        with contextlib.ExitStack() as stack, borrowed_global_generators(self._settings.eval_seed):
            count = envs_to_open(plan.factory, self._settings.eval_episodes)
            if plan.config.env.backend == "subprocess":
                self._isolated = IsolatedEnvs(plan.factory, count, self._settings.eval_seed)
                stack.callback(self._isolated.close)
                self._isolated.retrying(lambda: None)  # it must start now, not after hours
                self._envs = self._isolated.envs
            else:
                self._envs = [stack.enter_context(plan.factory()) for _ in range(count)]
            if self._settings.video:
                self._drawing_env = stack.enter_context(video.open_drawing_env(plan.factory))
            self.close = stack.pop_all().close

    def evaluate(self) -> Evaluation:
        def play() -> Evaluation:
            return self._play(self._envs, self._settings.eval_episodes, lambda _: self._check())

        return self._isolated.retrying(play) if self._isolated else play()

    def clip(self) -> tuple[list[np.ndarray], float]:
        """Small frames from the start of one episode, and their rate."""
        frames = []

        def watch(playing: Sequence[Episode]) -> None:
            self._check()
            if playing[0].length >= _CLIP_STEPS:
                raise StopIteration
            if playing[0].length % _CLIP_STRIDE == 0:
                frame = video.frame_of(self._drawing_env)
                shrink = math.ceil(frame.shape[1] / _CLIP_WIDTH)
                frames.append(frame[::shrink, ::shrink].copy())

        with contextlib.suppress(StopIteration):
            self._play([self._drawing_env], 1, watch)
        return frames, video.frame_rate(self._drawing_env) / _CLIP_STRIDE

    def _play(
        self, envs: Sequence[gym.Env], episodes: int, watch: Callable[[Sequence[Episode]], None]
    ) -> Evaluation:
        with borrowed_global_generators(self._settings.eval_seed):
            return score(
                self._player,
                envs,
                self._name,
                episodes=episodes,
                seed=self._settings.eval_seed,
                max_steps=self._settings.eval_max_steps,
                watch=watch,
            )
