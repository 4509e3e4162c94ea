"""Refusing, before training starts, the settings that cannot work on an env or a machine."""

from tfrl.config import inputs
from tfrl.config.algorithms import ALGORITHMS
from tfrl.config.inputs import encoder_for
from tfrl.config.settings import Config
from tfrl.envs.factory import EnvFactory
from tfrl.envs.probe import EnvFacts
from tfrl.errors import InputError
from tfrl.planning.defaults import task_of
from tfrl.planning.memory import check_memory
from tfrl.spaces import Spaces


def check_limits(config: Config, factory: EnvFactory, facts: EnvFacts) -> None:
    task = task_of(config, facts)
    _check_backend(config, factory, facts)
    _check_network(config, facts.spaces)
    for refusal in config.algorithm.refusals(task):
        raise InputError(refusal)
    _check_support(config, facts.spaces)
    if config.algorithm.whole_episodes:
        _check_whole_episodes(config, facts.time_limit)
    check_memory(config.algorithm, task)


def _require(holds: object, message: str) -> None:
    if not holds:
        raise InputError(message)


def _check_backend(config: Config, factory: EnvFactory, facts: EnvFacts) -> None:
    env, name = config.env, config.algorithm.name
    if env.backend == "native":
        native = "env.backend is native, but"
        has_form = factory.spec is not None and factory.spec.vector_entry_point is not None
        _require(has_form, f"{native} {env.id} has no vector form of its own. Use sync.")
        _require(not env.wrappers, f"{native} a vector form takes no env.wrappers. Use sync.")
        waits = config.algorithm.whole_episodes
        _require(not waits, f"{native} {name} needs envs that can wait. Use sync.")
        has_method = facts.spaces.mask_source == "method"
        _require(not has_method, f"{native} a vector form has no action_masks(). Use sync.")
    _require(
        not (env.backend == "subprocess" or config.run.cluster) or factory.can_be_sent,
        "The env callable holds something that cannot be sent to another process. "
        "Name it as module:callable, or train with env.backend sync and no cluster.",
    )


def _check_network(config: Config, spaces: Spaces) -> None:
    network = config.network
    for key in ("previous_action", "previous_reward"):
        _require(
            network.memory != "none" or not getattr(network, key),
            f"network.{key} is an input to the memory. Set network.memory to lstm or gru.",
        )
    _require(
        not (network.previous_reward and config.env.delay_rewards),
        "With env.delay_rewards, network.previous_reward would be zero in training and not in use. "
        "Turn one of them off.",
    )
    for leaf in spaces.observations:
        name = encoder_for(leaf.key, network.encoder)
        smallest = {"nature_cnn": inputs.NATURE_CNN_SMALLEST_SIDE, "impala_cnn": 1}.get(name, 0)
        _require(
            inputs.shorter_side(inputs.scaled_shape(leaf)) >= smallest,
            f"{name} needs an image of at least {smallest} x {smallest}, and '{leaf.name}' has "
            f"shape {leaf.shape}. Set network.encoder to auto.",
        )


def _check_support(config: Config, spaces: Spaces) -> None:
    network, run, name = config.network, config.run, config.algorithm.name
    needs = {
        "discrete": (spaces.discrete_parts, f"{name} cannot choose among discrete actions."),
        "continuous": (spaces.continuous_size, f"{name} cannot take continuous actions."),
        "memory": (network.memory != "none", f"{name} cannot train network.memory."),
        "noisy": (network.noisy, f"{name} does not explore by network.noisy."),
        "devices": (run.devices[1:], f"run.device is a list, but {name} trains on one device."),
        "cluster": (run.cluster, f"run.cluster places actors, and {name} has none."),
    }
    for feature, (is_needed, problem) in needs.items():
        if is_needed and feature not in config.algorithm.supports:
            able = [other for other, rules in ALGORITHMS.items() if feature in rules.supports]
            raise InputError(f"{problem} Use one of {', '.join(able)}.")


def _check_whole_episodes(config: Config, time_limit: int | None) -> None:
    reason = f"{config.algorithm.name} learns from whole episodes"
    _require(
        time_limit, f"{reason}, and {config.env.id} has no time limit. Set env.max_episode_steps."
    )
    _require(
        config.algorithm.rollout_steps >= (time_limit or 0),
        f"{reason}, so algorithm.rollout_steps cannot be below the time limit of {time_limit}. "
        "Leave it out.",
    )
