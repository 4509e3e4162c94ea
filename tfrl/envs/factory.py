"""Making one Gymnasium env from its settings."""

import dataclasses
import importlib.util
import logging
import re
import sys
import weakref
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from tfrl import imports
from tfrl.config.arguments import as_given
from tfrl.config.factories import path_and_arguments
from tfrl.config.sections import NO_ENV, EnvSettings
from tfrl.envs import atari
from tfrl.envs.graph.interface import GraphEnv
from tfrl.envs.teams import Team, is_pettingzoo
from tfrl.errors import InputError, import_extra, missing_extra, nearest
from tfrl.seeds import borrowed_global_generators

log = logging.getLogger("tfrl")

EnvCallable = Callable[..., gym.Env | GraphEnv]

# The id of an env that came as a Python object that no import path leads to.
UNNAMED = "<python callable>"

_IN_SCRIPT = "__main__:"

OLD_API = (
    "In Gymnasium's API an env subclasses gymnasium.Env and takes its spaces from gymnasium, "
    "reset(*, seed=None, options=None) returns (observation, info), and step(action) returns "
    "(observation, reward, terminated, truncated, info). The shimmy package adapts old Gym envs."
)


def name_of(make: EnvCallable) -> str:
    """The `env.id` that stands for a callable: its import path, where it has one."""
    module, name = getattr(make, "__module__", ""), getattr(make, "__qualname__", "")
    importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is make
    return f"{module}:{name}" if importable else UNNAMED


class Callables(NamedTuple):
    """The envs that came as Python objects."""

    env: EnvCallable | None = None
    eval_env: EnvCallable | None = None


class EnvFactory:
    """Makes envs, here or, after it has been sent there, in another process."""

    def __init__(
        self, settings: EnvSettings, make: EnvCallable | None = None, spec: EnvSpec | None = None
    ) -> None:
        if settings.id == UNNAMED and make is None:
            raise InputError(
                "This env was given as a Python callable, which cannot be stored. Give it again: "
                "env= or eval_env= in Python, or --env MODULE:CALLABLE on the command line."
            )
        self.settings = settings
        self.make = make
        self.spec = spec or (None if make or settings.id == NO_ENV else _find_spec(settings.id))
        self._made = weakref.WeakValueDictionary[int, gym.Env]()  # by id

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process lacks what this one registered, unless the id says what to import, and
        # has another `__main__`. What is defined there is sent by value.
        make, spec = self.make, self.spec
        if spec and str(spec.entry_point).startswith(_IN_SCRIPT):
            creator: Any = load_env_creator(str(spec.entry_point))
            spec = dataclasses.replace(spec, entry_point=creator)
        elif not (make or spec) and self.settings.id.startswith(_IN_SCRIPT):
            make = imports.import_callable(self.settings.id)
        elif ":" in self.settings.id and not self.settings.id.startswith(_IN_SCRIPT):
            spec = None
        return EnvFactory, (self.settings, make, spec)

    @property
    def can_be_sent(self) -> bool:
        try:
            cloudpickle.dumps(self)
        except Exception:  # whatever the user's callable holds decides the type of the error
            return False
        return not any(
            path_and_arguments(x)[0].startswith("__main__") for x in self.settings.wrappers
        )

    def keep_apart_from(self, other: "EnvFactory") -> None:
        """Neither may give an env that the other has given."""
        self._made = other._made

    def __call__(self, **kwargs: Any) -> gym.Env:
        if self.settings.id == NO_ENV:
            raise InputError("This run learnt from data alone. Name an env to play, with --env.")
        try:
            env = self._bare_env(as_given(self.settings.kwargs) | kwargs)
            has_agents = is_pettingzoo(env)
            for wrapper in self.settings.wrappers:
                path, arguments = path_and_arguments(wrapper)
                env = imports.import_callable(path)(env, **as_given(arguments))
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise self._explain(error) from error
        if id(env.unwrapped) in self._made:
            raise InputError(
                "The env callable returned the same env twice. Make a new one in each call or, if "
                "there can be only one, set env.count and any algorithm.actors to 1, and "
                "run.eval_episodes to 0."
            )
        self._made[id(env.unwrapped)] = env.unwrapped
        limit = self.settings.max_episode_steps
        if has_agents and not isinstance(env, gym.Env):
            limit = limit or getattr(env.unwrapped, "max_cycles", None)
            env = Team(env, self.settings.agent_index)
        elif self.settings.agent_index:
            raise InputError(f"env.agent_index is set, but {self.settings.id} has one agent.")
        return gym.wrappers.TimeLimit(env, limit) if has_agents and limit else env

    @property
    def is_stock(self) -> bool:
        """Whether it is Gymnasium's or ale-py's own, whose instances and episodes share nothing."""
        return bool(self.spec and str(self.spec.entry_point).startswith(("gymnasium.", "ale_py.")))

    @property
    def is_atari(self) -> bool:
        return self.spec is not None and atari.is_game(self.spec)

    def vector_form(self, count: int) -> gym.vector.VectorEnv:
        """The env's own vector form."""
        assert self.spec is not None
        kwargs, limit = as_given(self.settings.kwargs), self.settings.max_episode_steps
        if self.is_atari:
            return atari.make_games(self.spec, count, limit, kwargs)
        limited: dict[str, Any] = kwargs | {"max_episode_steps": limit} if limit else kwargs
        return gym.make_vec(self.spec, count, "vector_entry_point", **limited)

    def _bare_env(self, kwargs: dict[str, Any]) -> gym.Env:
        limit = self.settings.max_episode_steps
        if self.is_atari:
            env: Any = atari.SingleGame(self.vector_form(1))
        elif self.spec is not None:
            _import_before_lookup(self.settings.id)
            return gym.make(self.spec, limit, disable_env_checker=True, **kwargs)
        else:
            env = (self.make or imports.import_callable(self.settings.id))(**kwargs)
        if is_pettingzoo(env):
            return env
        if isinstance(env, GraphEnv):
            from tfrl.envs.graph.single import SingleGraphEnv

            limit, env = limit or env.max_episode_steps, SingleGraphEnv(env)
        if not isinstance(env, gym.Env):
            raise InputError(
                f"'{self.settings.id}' made a {type(env).__name__}, not a gymnasium.Env. {OLD_API}"
            )
        return gym.wrappers.TimeLimit(env, limit) if limit else env

    def _explain(self, error: BaseException) -> InputError:
        entry_point = str(self.spec.entry_point) if self.spec else ""
        if isinstance(error, gym.error.DependencyNotInstalled | ImportError):
            for extra in ("box2d", "mujoco"):
                if entry_point.startswith(f"gymnasium.envs.{extra}"):
                    return missing_extra(extra, self.settings.id)
        advice = f" {OLD_API}" if "gymnasium.Env" in str(error) else ""
        cause = str(error).partition(" was raised from the environment creator")[0]
        return InputError(
            f"Cannot make the env '{self.settings.id}': {type(error).__name__}: {cause}{advice}"
        )


def make_envs(factory: Callable[[], gym.Env], seeds: Iterable[int]) -> list[gym.Env]:
    """Each seed is for its constructor's draws, whichever process this is."""
    envs: list[gym.Env] = []
    try:
        for seed in seeds:
            with borrowed_global_generators(seed):
                envs.append(factory())
    except BaseException:
        close_envs(envs)
        raise
    return envs


def close_envs(envs: Iterable[gym.Env]) -> None:
    for env in envs:
        try:
            env.close()
        except Exception as error:  # the work is done, and must not be lost to this
            log.warning(f"Closing an env raised {type(error).__name__}: {error}")


def _import_before_lookup(env_id: str) -> ModuleType | None:
    module, _, _ = env_id.rpartition(":")
    if module.startswith("pettingzoo."):
        import_extra("pettingzoo", "multiagent", module)
    return imports.import_module(module) if module else None


def _find_spec(env_id: str) -> EnvSpec | None:
    """The registered env of this id, or None if the id is the path of a callable."""
    module, name = _import_before_lookup(env_id), env_id.rpartition(":")[2]
    if name.startswith("ALE/"):
        import_extra("ale_py", "atari", name)
    elif "NoFrameskip" in name and importlib.util.find_spec("ale_py"):
        raise InputError(f"Use 'ALE/{name.partition('NoFrameskip')[0]}-v5' in place of '{name}'.")
    if module is not None and hasattr(module, name.partition(".")[0]):
        return None
    if name in gym.registry:
        return gym.registry[name]
    family = re.sub(r"-v\d+$", "", name).lower()
    versions = [spec for spec in gym.registry.values() if spec.id.lower().startswith(f"{family}-v")]
    known = [max(versions, key=lambda spec: spec.version or 0).id] if versions else [*gym.registry]
    if module is not None:
        known += [other for other in dir(module) if not other.startswith("_")]
    raise InputError(f"Unknown env '{env_id}'. {nearest(name, known)}")
