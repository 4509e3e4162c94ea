"""Refusing, before training starts, the settings that cannot work on an env or a machine."""

import itertools
from collections.abc import Iterator

from tfrl.config import inputs
from tfrl.config.algorithms import ALGORITHMS
from tfrl.config.loading import dotted
from tfrl.config.sections import NO_ENV
from tfrl.config.settings import Config
from tfrl.envs.factory import EnvFactory
from tfrl.envs.probe import EnvFacts
from tfrl.errors import InputError
from tfrl.leaves import NATURE_CNN_SMALLEST_SIDE, shorter_side
from tfrl.planning.defaults import given_keys, task_of
from tfrl.planning.memory import check_memory
from tfrl.spaces import Spaces

# Past these, one update or evaluation would seem to hang.
_MOST = {"algorithm.epochs": 10**4, "algorithm.updates_per_step": 10**4, "run.eval_episodes": 10**6}


def check_limits(config: Config, factory: EnvFactory, facts: EnvFacts) -> None:
    task = task_of(config, facts)
    for refusal in itertools.chain(
        _length_refusals(config),
        _backend_refusals(config, factory, facts.spaces),
        _network_refusals(config, facts.spaces),
        config.algorithm.refusals(task),
        _algorithm_refusals(config, facts),
    ):
        raise InputError(refusal)
    check_memory(config.algorithm, task)


def check_data(config: Config) -> None:
    """What can be told before the data are read."""
    settings, has_env = config.algorithm, config.env.id != NO_ENV
    name = settings.name
    if not config.data.path:
        for key in config.data.model_dump(exclude_defaults=True):
            raise InputError(f"data.{key} is set, but there is no data.path (--data).")
        if settings.is_offline:
            raise InputError(f"{name} learns from logged episodes. Name them with --data.")
    elif "data" not in settings.supports:
        able = ", ".join(other for other, rules in ALGORITHMS.items() if "data" in rules.supports)
        raise InputError(
            f"{name} cannot learn from data.path. Use one of {able}. To start {name} from logs, "
            "clone them and name that run in run.init_from."
        )
    if not has_env and not settings.is_offline:
        raise InputError(f"{name} plays an env as well as reading data. Name it with --env.")
    wanting = [
        f"env.{key}"
        for key in ("kwargs", "wrappers", "max_episode_steps", "agent_index")
        if getattr(config.env, key)
    ]
    wanting += ["eval_env"] * config.eval_env.is_given
    if "run.eval_episodes" in given_keys(config) and config.run.eval_episodes:
        wanting.append("run.eval_episodes")
    if wanting and not has_env:
        raise InputError(f"{wanting[0]} needs an env. Name it with --env.")


def _length_refusals(config: Config) -> Iterator[str]:
    for key, value in dotted(config.model_dump()).items():
        if isinstance(value, int | float) and value > _MOST.get(key, value):
            yield f"{key} is {value:,.0f}, and its limit is {_MOST[key]:,}."


def _backend_refusals(config: Config, factory: EnvFactory, spaces: Spaces) -> Iterator[str]:
    env, settings = config.env, config.algorithm
    obstacles = {
        f"{env.id} has no vector form of its own": not (
            factory.spec and factory.spec.vector_entry_point
        ),
        "a vector form takes no env.wrappers": env.wrappers,
        f"{settings.name} needs envs that can wait": settings.whole_episodes,
        "a vector form has no action_masks()": spaces.mask_source == "method",
    }
    if env.backend == "native":
        yield from (f"env.backend is native, but {x}. Use sync." for x in obstacles if obstacles[x])
    if (env.backend == "subprocess" or config.run.cluster) and not factory.can_be_sent:
        yield (
            "The env callable holds something that cannot be sent to another process. "
            "Name it as module:callable, or train with env.backend sync and no cluster."
        )


def _network_refusals(config: Config, spaces: Spaces) -> Iterator[str]:
    network = config.network
    for key in ("previous_action", "previous_reward"):
        if getattr(network, key) and network.memory == "none":
            yield f"network.{key} is an input to the memory. Set network.memory to lstm or gru."
    if network.previous_reward and config.env.delay_rewards:
        yield (
            "With env.delay_rewards, network.previous_reward would be zero in training and not in "
            "use. Turn one of them off."
        )
    if not spaces.without(network.critic_only).observations:
        yield "network.critic_only names every key of the observation, and leaves the actor none."
    if network.critic_only and network.shared:
        yield "A shared torso would show network.critic_only to the actor. Turn network.shared off."
    for leaf in spaces.observations:
        name = inputs.encoder_for(leaf.key, network.encoder)
        smallest = {"nature_cnn": NATURE_CNN_SMALLEST_SIDE, "impala_cnn": 1}.get(name, 0)
        if shorter_side(inputs.scaled_shape(leaf, network)) < smallest:
            yield (
                f"{name} needs an image of at least {smallest} x {smallest}, and '{leaf.name}' has "
                f"shape {leaf.shape}. Set network.encoder to auto."
            )


def _algorithm_refusals(config: Config, facts: EnvFacts) -> Iterator[str]:
    settings, network, run, spaces = config.algorithm, config.network, config.run, facts.spaces
    name, looks_ahead = settings.name, settings.looks_ahead
    needs = {
        "discrete": (spaces.discrete_parts, f"{name} cannot choose among discrete actions."),
        "continuous": (spaces.continuous_size, f"{name} cannot take continuous actions."),
        "critic": (network.critic_only, f"{name} has no critic to read network.critic_only."),
        "memory": (network.memory != "none", f"{name} cannot train network.memory."),
        "noisy": (network.noisy, f"{name} does not explore by network.noisy."),
        "n_steps": (looks_ahead, f"{name} cannot use algorithm.n_steps."),
        "devices": (run.devices[1:], f"run.device is a list, but {name} trains on one device."),
        "cluster": (run.cluster, f"run.cluster places actors, and {name} has none."),
    }
    alike = {x: rules for x, rules in ALGORITHMS.items() if rules.is_offline == settings.is_offline}
    for feature, (is_needed, problem) in needs.items():
        if is_needed and feature not in settings.supports:
            able = [other for other, rules in alike.items() if feature in rules.supports]
            yield problem + f" Use one of {', '.join(able)}." * bool(able)
    reason = f"{name} learns from whole episodes"
    if settings.whole_episodes and not facts.time_limit:
        yield f"{reason}, and {config.env.id} has no time limit. Set env.max_episode_steps."
    if settings.whole_episodes and settings.rollout_steps < (facts.time_limit or 0):
        yield (
            f"{reason}, so algorithm.rollout_steps cannot be below the time limit of "
            f"{facts.time_limit}. Leave it out."
        )
