"""Evaluation envs in a worker process, where a crash or a hang cannot take the run with it."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from tfrl.envs.factory import EnvFactory
from tfrl.envs.steps import numbers_in
from tfrl.envs.vector import remote
from tfrl.evaluation.players import call_env
from tfrl.seeds import seed_global_generators
from tfrl.spaces import MASK


class IsolatedEnvs:
    """`envs` stand in for those in the worker, and raise `WorkerLost` if it fails."""

    def __init__(self, factory: EnvFactory, count: int, seed: int) -> None:
        self._settings, self._seed = factory.settings, seed % 2**32
        self._restarts = remote.Restarts(factory.settings.max_restarts)
        self._start = functools.partial(
            remote.Worker,
            f"The worker with the evaluation envs of {factory.settings.id}",
            functools.partial(_InWorker, factory, count),
            self._seed,
        )
        self._worker = self._start()
        self.envs = [_StandIn(functools.partial(self._call, "call", row)) for row in range(count)]

    def retrying(self, play: Callable[[], Any]) -> Any:
        """Call `play`, which uses `envs`. If the worker is lost, start over with a new one."""
        while True:
            try:
                self._call("seed", self._seed)
                return play()
            except remote.WorkerLost as loss:
                self.close()
                self._restarts.spend(loss)
            self._worker = self._start()

    def close(self) -> None:
        remote.end([self._worker])

    def _call(self, method: str, *arguments: Any) -> Any:
        self._worker.ask(method, *arguments)
        return self._worker.answer(self._settings.step_timeout)


class _StandIn(gym.Env):
    def __init__(self, call: Callable[[str, Any], Any]) -> None:
        self._call = call

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._call("reset", seed)

    def step(self, action: Any) -> Any:
        return self._call("step", action)

    def action_masks(self) -> Any:
        return self._call("action_masks", None)


class _InWorker:
    def __init__(self, factory: EnvFactory, count: int) -> None:
        self._name = factory.settings.id
        with contextlib.ExitStack() as stack:
            self._envs = [stack.enter_context(factory()) for _ in range(count)]
            self.close = stack.pop_all().close

    seed = staticmethod(seed_global_generators)

    def call(self, row: int, method: str, argument: Any) -> Any:
        return call_env(self._name, _use, self._envs[row], method, argument)


def _use(env: gym.Env, method: str, argument: Any) -> Any:
    """Only what evaluation reads is sent back, since the rest may be large or refuse to go."""
    if method == "action_masks":
        return env.get_wrapper_attr(method)()
    observation, *rest, info = env.reset(seed=argument) if method == "reset" else env.step(argument)
    info = numbers_in(info) | {MASK: info.get(MASK)}
    return _declared(env.observation_space, observation), *rest, info


def _declared(space: gym.Space, value: Any) -> Any:
    if isinstance(space, gym.spaces.Dict):
        return {key: _declared(part, value[key]) for key, part in space.items() if key in value}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(map(_declared, space, value))
    return value
