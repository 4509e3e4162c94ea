"""Trying an env for a few steps, to learn what it is and to refuse it early if it is broken."""

import contextlib
import dataclasses
import logging
import math
import statistics
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.config.factories import path_and_arguments
from tfrl.config.sections import EnvSettings
from tfrl.envs import atari
from tfrl.envs.factory import OLD_API, EnvFactory
from tfrl.envs.graph.lookup import check_graph_form
from tfrl.envs.reading import BadValue
from tfrl.envs.teams import GLOBAL_STATE, team_of
from tfrl.envs.units import warn_of_units
from tfrl.envs.vector.sync import GroupSpec, SyncGroup
from tfrl.errors import EnvCrash, InputError, RunError
from tfrl.leaves import MASK, Leaf, is_image, layout_of
from tfrl.seeds import global_generator_states
from tfrl.spaces import MaskSource, Spaces
from tfrl.types import Arrays

log = logging.getLogger("tfrl")

_STEPS = 6
# An env that takes longer than this over a step gains from a process of its own.
_SLOW_SECONDS = 5e-4


@dataclasses.dataclass(frozen=True)
class EnvFacts:
    spaces: Spaces
    time_limit: int | None
    has_unused_masks: bool = False
    step_seconds: float = 0.0
    is_slow: bool = False
    waits: bool = False  # it is slow because it sleeps or waits for I/O, not because it computes
    needs_own_thread: bool = False
    has_graph_form: bool = False
    uses_global_generators: bool = False
    stacked: tuple[str, ...] = ()  # the images that are stacks of the latest frames
    wrappers_left_out: tuple[str, ...] = ()  # of the export, though a policy depends on them
    logged_steps: int = 0  # in the run's data

    @property
    def replayed_step_bytes(self) -> int:
        """What a step takes in a replay buffer, which holds each frame of a stack once."""
        stacks = [leaf for leaf in self.spaces.observations if leaf.name in self.stacked]
        saved = sum((x.size - x.size // x.shape[0]) * x.stored_dtype.itemsize for x in stacks)
        return self.spaces.step_bytes - saved

    def cut_at(self, max_steps: int) -> int | None:
        """`max_steps`, if that would end episodes before the env's own time limit does."""
        return None if self.time_limit and self.time_limit <= max_steps else max_steps

    def replay_steps(self, settings: EnvSettings) -> int:
        """No replay can repeat draws from a generator that all envs share."""
        return 0 if self.uses_global_generators else settings.resume_replay_steps


class _InfoChecker(gym.Wrapper):
    def __init__(self, env: gym.Env, spaces: Spaces) -> None:
        super().__init__(env)
        self.step_seconds = math.inf  # the least, since the first steps are slowed by cold caches
        self._spaces = spaces
        self.observations: list[dict[Leaf, np.ndarray]] = []
        self._expects_no_mask = bool(spaces.mask_parts) and not spaces.mask_source

    def step(self, action: Any) -> Any:
        started = time.perf_counter()
        result = self.env.step(action)
        self.step_seconds = min(self.step_seconds, time.perf_counter() - started)
        with contextlib.suppress(Exception):  # the group that reads it says what is wrong
            seen = result[0][0].observation if self._spaces.agents else result[0]
            picked = {leaf: leaf.pick(seen) for leaf in self._spaces.observations}
            self.observations.append({k: np.array(x, float).ravel() for k, x in picked.items()})
        if not isinstance(result[-1], Mapping):
            raise BadValue(f"the info is {result[-1]!r}; expected a dict, which may be empty")
        if self._expects_no_mask and _has_mask(self.env, result[0], result[-1]):
            raise BadValue(f"the info has an {MASK}, but that of reset has none. Give it there too")
        return result


def inspect(env: gym.Env, factory: EnvFactory) -> EnvFacts:
    """Learn the spaces, the masks and the time limit, from one reset."""
    name = factory.settings.id
    for role in ("observation_space", "action_space"):
        if not isinstance(getattr(env, role, None), gym.Space):
            raise InputError(f"The {role} of {name} is not a gymnasium space. {OLD_API}")
    spaces = Spaces(env.observation_space, env.action_space)
    try:
        result = env.reset(seed=0)
    except gym.error.DependencyNotInstalled:
        raise
    except (Exception, SystemExit) as error:
        is_old = isinstance(error, TypeError | ValueError) and not team_of(env)
        advice = f". {OLD_API}" if is_old else ""
        raise InputError(
            f"The reset of {name} raised {type(error).__name__}: {error}{advice}"
        ) from error
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise InputError(f"The reset of {name} does not return (observation, info). {OLD_API}")
    team, limit = team_of(env), _time_limit(env, factory)
    source = _mask_source(env, *result)
    agents = list(map(str, team.agents)) if team else []
    spaces = dataclasses.replace(
        spaces, mask_source=source if spaces.mask_parts else None, agents=agents
    )
    return EnvFacts(spaces, limit, has_unused_masks=source != spaces.mask_source)


def probe(env: gym.Env, factory: EnvFactory, with_state: bool = False) -> EnvFacts:
    """`inspect`, and then take a few random steps. Only several agents have a state to add."""
    facts = inspect(env, factory)
    spaces, generator = facts.spaces, np.random.default_rng(0)
    if factory.settings.backend == "graph":
        check_graph_form(env, factory.settings.id)
    if facts.has_unused_masks:
        log.warning(
            f"The masks of {factory.settings.id} are ignored: they apply to Discrete and "
            "MultiDiscrete actions. To mask the bits of a MultiBinary, use MultiDiscrete([2] * n)."
        )
    checker = _InfoChecker(env, spaces)
    own, team = spaces, team_of(env)
    if team and with_state and GLOBAL_STATE not in getattr(env.observation_space, "spaces", ()):
        spaces = team.with_state(spaces)
    group = SyncGroup([checker], GroupSpec(factory.settings.id, spaces, seeds=[0]))
    inputs = spaces.blank_inputs(spaces.rows)
    wall_times, cpu_times, generators = [], [], global_generator_states()
    for _ in range(_STEPS):
        actions = random_actions(spaces, inputs, generator)
        wall, cpu = time.perf_counter(), time.process_time()
        inputs = trial_step(group, actions)
        wall_times.append(time.perf_counter() - wall)
        cpu_times.append(time.process_time() - cpu)
    _warn_of_bounds(own, checker.observations)
    warn_of_units(own, checker.observations)

    uses_globals = generators != global_generator_states()
    # A graph env is slow only for being run op by op, and would bring TensorFlow into a worker.
    has_graph_form = hasattr(env.unwrapped, "graph_form")
    is_slow = min(wall_times[1:]) > _SLOW_SECONDS and not has_graph_form
    waits = is_slow and statistics.median(cpu_times) < 0.5 * statistics.median(wall_times)
    # An env that may be drawing could crash outright on another thread, so it is not tried there.
    draws = env.render_mode is not None or any(leaf.size > 1024 for leaf in spaces.observations)
    tied = draws or _fails_on_another_thread(group, spaces, inputs)
    stackable = [] if team else spaces.observations  # a row's frames are not always one agent's
    named = (path_and_arguments(wrapper)[0] for wrapper in factory.settings.wrappers)
    wrappers = named if team else _wrappers_a_policy_depends_on(env)
    return dataclasses.replace(
        facts,
        spaces=spaces,
        step_seconds=0.0 if has_graph_form else checker.step_seconds,
        is_slow=is_slow,
        waits=waits,
        needs_own_thread=tied,
        has_graph_form=has_graph_form,
        uses_global_generators=uses_globals,
        stacked=tuple(x.name for x in stackable if _is_stack(x, checker.observations)),
        wrappers_left_out=tuple(wrappers),
    )


def random_actions(spaces: Spaces, inputs: Arrays, generator: np.random.Generator) -> Arrays:
    """One for each row of the inputs, which respects its mask."""
    masks = inputs.get(MASK, np.ones((len(next(iter(inputs.values()))), sum(spaces.mask_parts))))
    rows = [_random_action(spaces, allowed, generator) for allowed in masks]
    return {x.name: np.array([row[x.name] for row in rows], x.dtype) for x in spaces.actions}


def _random_action(spaces: Spaces, allowed: np.ndarray, generator: np.random.Generator) -> Arrays:
    parts = iter(np.split(allowed, np.cumsum(spaces.mask_parts, dtype=int)))
    actions = {}
    for leaf in spaces.actions:
        values: Any
        if leaf.kind == "discrete":
            choices = [generator.choice(np.flatnonzero(next(parts))) for _ in range(leaf.size)]
            values = leaf.low + np.reshape(choices, leaf.shape)
        else:
            low = np.where(leaf.is_bounded, leaf.low, -1).astype(float)
            high = np.where(leaf.is_bounded, leaf.high, 1).astype(float)
            values = generator.uniform(low, high)
            values = np.clip(values if leaf.is_float else np.round(values), leaf.low, leaf.high)
        actions[leaf.name] = values
    return actions


def trial_step(group: SyncGroup, actions: Arrays) -> Arrays:
    """A step before any run exists, when a bad value is a fault in the user's input."""
    try:
        return group.step(actions).inputs
    except RunError as error:
        if "values to unpack (expected 5" in str(error):
            raise InputError(f"The env's step does not return five values. {OLD_API}") from error
        if isinstance(error, EnvCrash):
            raise
        raise InputError(str(error)) from error


def _fails_on_another_thread(group: SyncGroup, spaces: Spaces, inputs: Arrays) -> bool:
    def two_steps() -> None:  # one of them may be a reset
        generator = np.random.default_rng(0)
        following = group.step(random_actions(spaces, inputs, generator)).inputs
        group.step(random_actions(spaces, following, generator))

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(two_steps).exception() is not None


def _warn_of_bounds(spaces: Spaces, observations: list[dict[Leaf, np.ndarray]]) -> None:
    for leaf in spaces.observations:
        values = np.reshape([seen[leaf] for seen in observations], (-1, *leaf.shape))
        slack = 1e-5 * (1 + np.abs(values))
        if ((values + slack < leaf.low) | (values - slack > leaf.high)).any():
            log.warning("'%s' lies outside the bounds of its space. Widen the bounds.", leaf.name)


def _is_stack(leaf: Leaf, observations: list[dict[Leaf, np.ndarray]]) -> bool:
    if not is_image(leaf) or layout_of(leaf.shape) not in ("CHW", "SHWC") or leaf.shape[0] == 1:
        return False
    stacks = np.reshape(
        [seen[leaf] for seen in observations], (len(observations), leaf.shape[0], -1)
    )
    follows = (stacks[1:, :-1] == stacks[:-1, 1:]).all(axis=(1, 2))
    return 2 * follows.sum() > len(follows)  # an episode may have ended


def _has_mask(env: gym.Env, observation: Any, info: Mapping[str, Any]) -> bool:
    return any(MASK in turn.info for turn in observation) if team_of(env) else MASK in info


def _mask_source(env: gym.Env, observation: Any, info: dict[str, Any]) -> MaskSource | None:
    if isinstance(env.observation_space, gym.spaces.Dict) and MASK in env.observation_space.spaces:
        return "observation"
    if _has_mask(env, observation, info):
        return "info"
    if env.has_wrapper_attr("action_masks") and team_of(env):
        raise InputError(f"action_masks() is for one agent. Put an {MASK} in each agent's info.")
    return "method" if env.has_wrapper_attr("action_masks") else None


def _wrappers_a_policy_depends_on(env: gym.Env) -> Iterator[str]:
    """Those that change observations or actions, and any of a user's own that could."""
    while isinstance(env, gym.Wrapper):
        kind, inner = type(env), env.env
        is_own = not kind.__module__.startswith("gymnasium.")
        if (
            isinstance(env, gym.ObservationWrapper | gym.ActionWrapper)
            or env.observation_space is not inner.observation_space
            or env.action_space is not inner.action_space
            or (is_own and kind.step not in (gym.Wrapper.step, gym.RewardWrapper.step))
        ):
            yield kind.__name__
        env = inner


def _time_limit(env: gym.Env, factory: EnvFactory) -> int | None:
    limits = []
    if factory.is_atari and factory.spec:
        limits.append(atari.time_limit(factory.spec, factory.settings.kwargs))
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    return min(limits, default=None)
