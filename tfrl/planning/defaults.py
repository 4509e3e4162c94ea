"""Choosing the settings that a config leaves out, from its algorithm and its env."""

import math
from typing import Any

from tfrl import imports
from tfrl.config import inputs
from tfrl.config.algorithms import OffPolicySettings
from tfrl.config.inputs import encoder_for
from tfrl.config.loading import dotted, load_config
from tfrl.config.settings import Config
from tfrl.envs.factory import EnvFactory
from tfrl.envs.probe import EnvFacts
from tfrl.errors import InputError, nearest
from tfrl.planning.memory import step_bytes
from tfrl.runtime import core_count
from tfrl.spaces import Leaf, Spaces

_CONVOLUTIONS = ("nature_cnn", "impala_cnn")
_BUFFER_BYTES = 4 * 2**30
_MOST_WAITING_WORKERS = 32


def given_keys(config: Config) -> dict[str, Any]:
    return dotted(config.model_dump(exclude_unset=True))


def with_defaults(config: Config, defaults: dict[str, Any]) -> Config:
    given = given_keys(config)
    return load_config(config, {key: value for key, value in defaults.items() if key not in given})


def resolve(request: Config, factory: EnvFactory, facts: EnvFacts) -> Config:
    """Fill in all that does not depend on the machine's devices."""
    encoders = _encoders(request.network.encoder, "network.encoder" in given_keys(request), facts)
    config = load_config(request, {"network.encoder": encoders} | _absolute_paths(request))
    config = with_defaults(config, _from_spaces(config, factory, facts))
    config = with_defaults(config, dotted(config.algorithm.prefers))
    config = with_defaults(config, _optimizer_constants(config) | _pace(config, facts))
    if isinstance(config.algorithm, OffPolicySettings):
        config = with_defaults(config, _off_policy(config, facts.spaces))
    return with_defaults(config, _placement(config, factory, facts))


def uses_convolutions(config: Config) -> bool:
    """Users' own encoders count too, since most are convolutional."""
    setting = config.network.encoder
    return set(setting.values() if isinstance(setting, dict) else [setting]) != {"mlp"}


def _absolute_paths(config: Config) -> dict[str, Any]:
    wrappers = [
        {imports.absolute(path): arguments for path, arguments in wrapper.items()}
        if isinstance(wrapper, dict)
        else imports.absolute(str(wrapper))
        for wrapper in config.env.wrappers
    ]
    return {"env.id": imports.absolute(config.env.id), "env.wrappers": wrappers}


def _encoders(setting: Any, is_given: bool, facts: EnvFacts) -> str | dict[str, str]:
    leaves = facts.spaces.observations
    keys = {".".join(map(str, x.path[:n])) for x in leaves for n in range(1, len(x.path) + 1)}
    for key in setting if isinstance(setting, dict) else ():
        if key not in keys:
            hint = nearest(key, sorted(keys)) if keys else "It has no keys; give one encoder."
            raise InputError(f"network.encoder names '{key}', not a key of the observation. {hint}")
    chosen = {}
    for leaf in leaves:
        name = encoder_for(leaf.key, setting) if is_given else "auto"
        # One convolutional encoder named for a whole Dict is meant for its images.
        if isinstance(setting, str) and name in _CONVOLUTIONS and leaf.path and len(leaf.shape) < 2:
            name = "mlp"
        chosen[leaf.key] = _fitting_encoder(leaf) if name == "auto" else imports.absolute(name)
    return chosen if leaves[0].path else chosen[""]


def _fitting_encoder(leaf: Leaf) -> str:
    if not inputs.is_image(leaf):
        return "mlp"
    is_large = inputs.shorter_side(leaf.shape) >= inputs.NATURE_CNN_SMALLEST_SIDE
    return "nature_cnn" if is_large else "impala_cnn"


def _from_spaces(config: Config, factory: EnvFactory, facts: EnvFacts) -> dict[str, Any]:
    on_policy = not isinstance(config.algorithm, OffPolicySettings)
    has_critic = on_policy and config.algorithm.name != "reinforce"
    leaves = facts.spaces.observations
    convolved = [encoder_for(x.key, config.network.encoder) in _CONVOLUTIONS for x in leaves]
    floats = [x for x, seen in zip(leaves, convolved, strict=True) if x.is_float and not seen]
    clip = config.algorithm.clip_rewards or (factory.is_atari and config.algorithm.name != "silcr")
    chosen: dict[str, Any] = {
        "algorithm.clip_rewards": clip,
        "algorithm.normalize_rewards": has_critic and not clip,
        "network.normalize_observations": on_policy and bool(floats),
        "network.shared": has_critic and any(convolved),
    }
    if any(convolved):
        chosen["network.activation"] = "relu"
    if all(convolved) and on_policy:
        chosen["network.hidden"] = []  # the encoder ends in a dense layer of its own
    if config.algorithm.name == "reinforce" and facts.time_limit:
        chosen["algorithm.rollout_steps"] = facts.time_limit
    return chosen


def _optimizer_constants(config: Config) -> dict[str, Any]:
    if config.optimizer.name == "rmsprop":
        return {"optimizer.decay": 0.99, "optimizer.momentum": 0.0}
    return {}


def _pace(config: Config, facts: EnvFacts) -> dict[str, Any]:
    steps = config.run.steps
    chosen = {
        "run.log_every": min(max(steps // 100, 100), 50_000),
        "run.eval_every": max(steps // 10, 2_000),
        "run.eval_max_steps": facts.time_limit or config.run.eval_max_steps,
    }
    count = config.env.count
    if config.algorithm.name == "ppo":
        whole = count if config.network.memory != "none" else count * config.algorithm.rollout_steps
        chosen["algorithm.minibatches"] = next(n for n in (8, 4, 2, 1) if whole % n == 0)
    return chosen


def _off_policy(config: Config, spaces: Spaces) -> dict[str, Any]:
    continuous = sum(leaf.size for leaf in spaces.actions if leaf.kind == "box")
    choices = [n for leaf in spaces.actions if leaf.kind != "box" for n in leaf.choices]
    # With masks the most entropy there can be varies, and a target above it has no fixed point.
    share = 0.1 if spaces.mask_source else 0.5
    return {
        "algorithm.buffer_size": min(1_000_000, _BUFFER_BYTES // step_bytes(spaces)),
        "algorithm.critic_learning_rate": config.optimizer.learning_rate,
        "algorithm.temperature_learning_rate": config.optimizer.learning_rate,
        "algorithm.target_entropy": round(share * sum(map(math.log, choices)) - continuous, 4),
    }


def _placement(config: Config, factory: EnvFactory, facts: EnvFacts) -> dict[str, Any]:
    settings, env = config.algorithm, config.env
    actors = settings.collectors
    needs_wrapping = env.wrappers or settings.name == "reinforce"
    # A waiting env releases the interpreter lock, so an actor's one env needs no process.
    alone_and_waiting = facts.waits and env.count == 1
    if factory.is_atari and not needs_wrapping:
        backend = "native"
    elif facts.is_slow and env.count * actors > 1 and not alone_and_waiting and factory.can_be_sent:
        backend = "subprocess"
    else:
        backend = "sync"
    workers = _MOST_WAITING_WORKERS if facts.waits else core_count()
    return {"env.backend": backend, "env.workers": min(env.count, max(workers // actors, 1))}
