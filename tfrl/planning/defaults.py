"""Choosing the settings that a config leaves out, from its algorithm and its env."""

from collections.abc import Iterable
from typing import Any

from tfrl.config import factories, inputs
from tfrl.config.loading import dotted, load_config
from tfrl.config.rules import Task
from tfrl.config.sections import NO_ENV, NetworkSettings
from tfrl.config.settings import Config
from tfrl.datasets import formats
from tfrl.envs.factory import EnvFactory
from tfrl.envs.probe import EnvFacts
from tfrl.errors import InputError, nearest
from tfrl.leaves import NATURE_CNN_SMALLEST_SIDE, Leaf, is_image, shorter_side
from tfrl.runtime import core_count

_CODE_KEYS = (
    "env.id",
    "env.wrappers",
    "eval_env.id",
    "eval_env.wrappers",
    "algorithm.name",
    "network.torso",
)
_MOST_WAITING_WORKERS = 32
# What workers must save to pay for themselves, with a margin: in each step of all envs, and in all.
_ROUND_TRIP_SECONDS = 4e-4
_WORKER_START_SECONDS = 1.0


def given_keys(config: Config) -> dict[str, Any]:
    return dotted(config.model_dump(exclude_unset=True))


def with_defaults(config: Config, defaults: dict[str, Any]) -> Config:
    given = given_keys(config)
    return load_config(config, {key: value for key, value in defaults.items() if key not in given})


def task_of(config: Config, facts: EnvFacts) -> Task:
    sections = config.env, config.network, config.optimizer, config.run
    return Task(
        *sections, facts.spaces, facts.time_limit, facts.replayed_step_bytes, facts.logged_steps
    )


def resolve(
    request: Config, factory: EnvFactory, facts: EnvFacts, may_be_reached: bool = False
) -> Config:
    """Fill in all that does not depend on the machine's devices. The first default given wins.

    Envs `may_be_reached` by the user's program, which a worker would cut off from them.
    """
    is_given = "network.encoder" in given_keys(request)
    encoders = _encoders(request.network, is_given, facts.spaces.observations)
    config = load_config(request, {"network.encoder": encoders} | absolute_paths(request))
    for settings in type(config.algorithm).__mro__:
        config = with_defaults(config, vars(settings).get("prefers", {}))
    config = with_defaults(config, _from_env(config, factory, facts))
    general = _normalization(config, facts)  # an algorithm's defaults see these, and may differ
    seen = with_defaults(config, general)
    config = with_defaults(config, general | seen.algorithm.defaults(task_of(seen, facts)))
    config = with_defaults(config, _from_other_keys(config))
    return with_defaults(config, _placement(config, factory, facts, may_be_reached))


def uses_convolutions(config: Config) -> bool:
    """Users' own layers count too, since most are convolutional."""
    setting = config.network.encoder
    encoders = setting.values() if factories.is_by_key(setting) else [setting]
    return bool(config.network.torso) or any(encoder != "mlp" for encoder in encoders)


def absolute_paths(config: Config) -> dict[str, Any]:
    """The keys that name code or data, such that they are found from any working directory."""
    data = {"data.path": formats.absolute(config.data.path)} if config.data.path else {}
    return data | {
        key: list(map(factories.absolute, x)) if isinstance(x, list) else factories.absolute(x)
        for key, x in dotted(config.model_dump()).items()
        if x and key in _CODE_KEYS
    }


def _encoders(network: NetworkSettings, is_given: bool, leaves: list[Leaf]) -> Any:
    setting, is_by_key = network.encoder, factories.is_by_key(network.encoder)
    _check_keys("network.encoder", setting if is_by_key else (), leaves)
    _check_keys("network.critic_only", network.critic_only, leaves)
    chosen = {}
    for leaf in leaves:
        encoder = inputs.factory_for(leaf.key, setting) if is_given else "auto"
        # One convolutional encoder named for a whole Dict is meant for its images.
        if not is_by_key and leaf.path and encoder in inputs.CONVOLUTIONS and len(leaf.shape) < 2:
            encoder = "mlp"
        if encoder == "auto":
            encoder = "mlp" if network.torso else _fitting_encoder(leaf)
        chosen[leaf.key] = factories.absolute(encoder)
    return chosen if leaves[0].path else chosen[""]


def _check_keys(setting: str, named: Iterable[str], leaves: list[Leaf]) -> None:
    keys = {".".join(map(str, x.path[:n])) for x in leaves for n in range(1, len(x.path) + 1)}
    for key in set(named) - keys:
        hint = nearest(key, sorted(keys)) if keys else "It is not a Dict or a Tuple."
        raise InputError(f"{setting} names '{key}', not a key of the observation. {hint}")


def _fitting_encoder(leaf: Leaf) -> str:
    if not is_image(leaf):
        return "mlp"
    is_large = shorter_side(leaf.shape) >= NATURE_CNN_SMALLEST_SIDE
    return "nature_cnn" if is_large else "impala_cnn"


def _from_env(config: Config, factory: EnvFactory, facts: EnvFacts) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    if config.env.id == NO_ENV:
        chosen["run.eval_episodes"] = 0
    if factory.is_atari:
        chosen["algorithm.clip_rewards"] = True
    if any(inputs.is_convolved(leaf, config.network) for leaf in facts.spaces.observations):
        chosen["network.activation"] = "relu"
    if config.algorithm.whole_episodes and facts.time_limit:
        chosen["algorithm.rollout_steps"] = facts.time_limit
    return chosen


def _normalization(config: Config, facts: EnvFacts) -> dict[str, Any]:
    settings, leaves = config.algorithm, facts.spaces.observations
    flat = [leaf for leaf in leaves if not inputs.is_convolved(leaf, config.network)]
    images = [leaf for leaf in leaves if inputs.is_encoded_image(leaf, config.network)]
    return {
        # A user's layer, which may be pretrained, expects pixels from 0 to 1.
        "network.normalize_images": bool(images) and not set(images) & set(flat),
        "algorithm.normalize_rewards": "critic" in settings.supports and not settings.clip_rewards,
        "network.normalize_observations": any(leaf.kind == "box" for leaf in flat),
    }


def _from_other_keys(config: Config) -> dict[str, Any]:
    chosen: dict[str, Any] = {
        "run.log_every": min(max(config.run.steps // 100, 100), 50_000),
        "run.eval_every": max(
            config.run.steps // 10, 100 if config.algorithm.is_offline else 2_000
        ),
    }
    if config.optimizer.name == "rmsprop":
        chosen |= {"optimizer.decay": 0.99, "optimizer.momentum": 0.0}
    return chosen


def _placement(
    config: Config, factory: EnvFactory, facts: EnvFacts, may_be_reached: bool
) -> dict[str, Any]:
    settings, env = config.algorithm, config.env
    actors = settings.actor_count or 1
    # A waiting env releases the interpreter lock, so an actor's one env needs no process.
    is_slow = facts.is_slow and env.count * actors > 1 and not (facts.waits and env.count == 1)
    saved = facts.step_seconds * (1 - 1 / min(core_count(), env.count * actors))
    pays = (
        saved * env.count > _ROUND_TRIP_SECONDS and saved * config.run.steps > _WORKER_START_SECONDS
    )
    if factory.is_atari and not env.wrappers and not settings.whole_episodes:
        backend = "native"
    elif (is_slow or (pays and not facts.waits and not may_be_reached)) and factory.can_be_sent:
        backend = "subprocess"
    else:
        backend = "sync"
    workers = _MOST_WAITING_WORKERS if facts.waits else core_count()
    return {"env.backend": backend, "env.workers": min(env.count, max(workers // actors, 1))}
