"""Evaluating outside training: choosing the env, opening it, and recording."""

import contextlib
import functools
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from tfrl import imports
from tfrl.config.factories import path_and_arguments
from tfrl.config.loading import laid_over, load_env_settings
from tfrl.config.sections import RunSettings
from tfrl.envs.factory import UNNAMED, EnvCallable, EnvFactory, close_envs, make_envs, name_of
from tfrl.envs.probe import inspect
from tfrl.envs.teams import Team, is_pettingzoo
from tfrl.envs.vector.sync import SyncGroup
from tfrl.errors import InputError
from tfrl.evaluation import video as videos
from tfrl.evaluation.players import Passthrough, policy_player, rule_player
from tfrl.evaluation.recording import Recording
from tfrl.evaluation.scoring import Evaluation, envs_to_open, group_spec, score
from tfrl.seeds import borrowed_global_generators

log = logging.getLogger("tfrl")

_USED_KEYS = ("id", "kwargs", "wrappers", "max_episode_steps", "count", "agent_index")
# Wrappers that change observations, actions or rewards, and touch nothing outside the env.
_HARMLESS_WRAPPER = re.compile(r"(gymnasium|tfrl\.envs)\.wrappers[:.](?!Record|Human)[A-Z]\w+")


def evaluate_on(
    policy: Any,
    env: str | EnvCallable | gym.Env | None,
    overrides: Mapping[str, Any],
    *,
    episodes: int,
    seed: int,
    stochastic: bool,
    max_steps: int | None = None,
    video: Path | None = None,
    recording: Recording | None = None,
) -> Evaluation:
    if is_pettingzoo(env):
        env = Team(env, _index_of(policy).get("agent_index", False))
    if isinstance(env, gym.Env) and overrides:
        raise InputError(f"An env that is already made cannot be given {min(overrides)}.")
    if isinstance(env, str):
        env = laid_over({"env.id": env}, overrides)["env.id"]
    elif env is not None and "env.id" in overrides:
        log.warning("env.id has no effect: the env is given as a callable.")
    factory = _choose_env(policy, env, overrides)
    for key in overrides:
        if key.split(".")[1] not in _USED_KEYS:
            log.warning(f"{key} has no effect: it is about training.")
    if _is_policy(policy) and not max_steps:
        max_steps = _recorded_limit(policy.metadata, factory)
    envs: list[Any]
    with contextlib.ExitStack() as stack:
        with borrowed_global_generators(0):
            if isinstance(env, gym.Env):  # the caller's to close
                envs = [videos.ready_to_draw(env) if video else env]
            else:
                make = functools.partial(videos.open_drawing_env, factory) if video else factory
                envs = make_envs(make, range(1 if video else envs_to_open(factory, episodes)))
                stack.callback(close_envs, envs)
            facts = inspect(envs[0], factory)
        spaces, limit = facts.spaces, max_steps or facts.time_limit or RunSettings().eval_max_steps
        record = stack.enter_context(videos.recording(video, envs[0])) if video else lambda: None
        if recording:
            envs = [recording.watch(env, spaces) for env in envs]
        if _is_policy(policy):
            spaces = spaces.without(policy._spaces.critic_only)
            player = policy_player(policy, spaces, stochastic)
        else:
            envs = [Passthrough(env, spaces) for env in envs]
            player, spaces = rule_player(policy, envs, spaces, stochastic), envs[0].spaces
        group = SyncGroup(envs, group_spec(factory.settings.id, spaces, len(envs), limit))
        seeds = range(seed, seed + episodes)
        return score(player, group, seeds, cut_at=facts.cut_at(limit), watch=record)


def _recorded_limit(metadata: Mapping[str, Any], factory: EnvFactory) -> int | None:
    """The limit of the policy's score, on the env that gave it. Another's may be longer."""
    scored_on = metadata.get("eval_env", metadata["env"])
    is_same = scored_on["id"] == imports.absolute(factory.settings.id) and all(
        scored_on[key] == getattr(factory.settings, key)
        for key in ("kwargs", "wrappers", "max_episode_steps")
    )
    return metadata.get("score_max_steps") if is_same else None


def _is_policy(policy: Any) -> bool:
    # By module, since importing the class would start TensorFlow for the sake of a plain function.
    return type(policy).__module__ == "tfrl.inference.policy"


def _index_of(policy: Any) -> dict[str, Any]:
    """A policy that was given its agent's index needs that in any env."""
    has_index = _is_policy(policy) and policy.metadata["env"].get("agent_index")
    return {"agent_index": True} if has_index else {}


def _choose_env(
    policy: Any, env: str | EnvCallable | gym.Env | None, overrides: Mapping[str, Any]
) -> EnvFactory:
    """The env that the policy was evaluated on, with its arguments, unless another is named."""
    metadata = policy.metadata if _is_policy(policy) else {}
    known = [metadata[key] for key in ("eval_env", "env") if key in metadata]
    env_id: str | None
    if env is not None and not isinstance(env, str):
        make = (lambda **_: env) if isinstance(env, gym.Env) else env
        env_id = name_of(make)
    else:
        make, env_id = None, env or overrides.get("env.id")
    if env_id is None and not known:
        raise InputError("Name the env to evaluate on.")
    same = [x for x in known if env_id is None or imports.absolute(env_id) == x["id"]]
    if isinstance(env, gym.Env) or not same:
        named = {"id": env_id, "count": 1} | _index_of(policy)
        return EnvFactory(load_env_settings(named, overrides), make)
    if not policy._trusted:
        _refuse_unnamed_code(same[0], env_id is not None, overrides)
    return EnvFactory(load_env_settings(same[0], overrides), make)


def _refuse_unnamed_code(
    recorded: Mapping[str, Any], env_is_named: bool, overrides: Mapping[str, Any]
) -> None:
    """A model may come from anyone, so what its metadata names is not imported on its word."""
    if ":" in recorded["id"] and recorded["id"] != UNNAMED and not env_is_named:
        raise InputError(
            f"This model's env is '{recorded['id']}', which is code that would be imported. "
            "If you trust it, name it with --env."
        )
    for wrapper in () if "env.wrappers" in overrides else recorded["wrappers"]:
        path, _ = path_and_arguments(wrapper)
        if not _HARMLESS_WRAPPER.fullmatch(path):
            raise InputError(
                f"This model's env has the wrapper '{path}', which is code that would be imported. "
                "If you trust it, name it with --set env.wrappers=[...]."
            )
