"""Refusing, before training starts, the settings that cannot work on an env or a machine."""

import math

from tfrl.config import inputs
from tfrl.config.algorithms import (
    AsynchronousSettings,
    ImpalaSettings,
    OffPolicySettings,
    PPOSettings,
    ReinforceSettings,
)
from tfrl.config.inputs import encoder_for
from tfrl.config.settings import Config
from tfrl.envs.factory import EnvFactory
from tfrl.envs.probe import EnvFacts
from tfrl.errors import InputError
from tfrl.planning.memory import check_memory
from tfrl.spaces import Spaces

MOST_JOINT_CHOICES = 1024


def check_limits(config: Config, factory: EnvFactory, facts: EnvFacts) -> None:
    _check_backend(config, factory, facts)
    _check_network(config, facts.spaces)
    _check_batches(config, facts)
    if isinstance(config.algorithm, OffPolicySettings):
        _check_off_policy(config, config.algorithm, facts.spaces)
    check_memory(config, facts.spaces)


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
        _require(name != "reinforce", f"{native} reinforce needs envs that can wait. Use sync.")
        has_method = facts.spaces.mask_source == "method"
        _require(not has_method, f"{native} a vector form has no action_masks(). Use sync.")
    _require(
        not (env.backend == "subprocess" or config.run.cluster) or factory.can_be_sent,
        "The env callable holds something that cannot be sent to another process. "
        "Name it as module:callable, or train with env.backend sync and no cluster.",
    )
    _require(
        not config.run.cluster or isinstance(config.algorithm, AsynchronousSettings),
        f"run.cluster places actors, and {name} has none. Use impala or a3c.",
    )
    _require(
        len(config.run.devices) == 1 or name in ("a2c", "impala", "ppo"),
        f"run.device is a list, but {name} trains on one device. a2c, impala and ppo use several.",
    )


def _check_network(config: Config, spaces: Spaces) -> None:
    network = config.network
    for key in ("previous_action", "previous_reward"):
        _require(
            network.memory != "none" or not getattr(network, key),
            f"network.{key} is an input to the memory. Set network.memory to lstm or gru.",
        )
    _require(
        network.shared or not getattr(config.algorithm, "non_overlapping_gradients", False),
        "algorithm.non_overlapping_gradients is about a shared torso. Set network.shared to true.",
    )
    _require(
        not (network.previous_reward and config.env.delay_rewards),
        "With env.delay_rewards, network.previous_reward would be zero in training and not in use. "
        "Turn one of them off.",
    )
    for leaf in spaces.observations:
        name = encoder_for(leaf.key, network.encoder)
        smallest = {"nature_cnn": inputs.NATURE_CNN_SMALLEST_SIDE, "impala_cnn": 1}.get(name, 0)
        shape = (*leaf.shape, max(leaf.choices)) if leaf.kind == "discrete" else leaf.shape
        _require(
            inputs.shorter_side(shape) >= smallest,
            f"{name} needs an image of at least {smallest} x {smallest}, and '{leaf.name}' has "
            f"shape {leaf.shape}. Set network.encoder to auto.",
        )


def _check_batches(config: Config, facts: EnvFacts) -> None:
    settings, count = config.algorithm, config.env.count
    if isinstance(settings, ReinforceSettings):
        _require(
            facts.time_limit,
            f"reinforce learns from whole episodes, and {config.env.id} has no time limit. "
            "Set env.max_episode_steps.",
        )
        _require(
            settings.rollout_steps >= (facts.time_limit or 0),
            f"reinforce learns from whole episodes, so algorithm.rollout_steps cannot be below "
            f"the time limit of {facts.time_limit}. Leave it out.",
        )
    sequences = settings.batch_size if isinstance(settings, ImpalaSettings) else count
    if isinstance(settings, PPOSettings | ReinforceSettings):
        has_memory = config.network.memory != "none"
        _require(
            not has_memory or count % settings.minibatches == 0,
            "With memory, a minibatch holds whole sequences, so algorithm.minibatches "
            f"({settings.minibatches}) must divide env.count ({count}).",
        )
        whole = count if has_memory else count * settings.rollout_steps
        _require(
            settings.minibatches <= whole,
            f"algorithm.minibatches is {settings.minibatches}, but a rollout has {whole} steps.",
        )
        sequences = whole // settings.minibatches
    _require(
        sequences >= len(config.run.devices),
        f"A batch of {sequences} cannot be shared among {len(config.run.devices)} devices.",
    )


def _check_off_policy(config: Config, settings: OffPolicySettings, spaces: Spaces) -> None:
    name, network = settings.name, config.network
    _require(
        network.memory == "none",
        f"{name} replays single steps, so it cannot train network.memory. Stack frames with "
        "gymnasium.wrappers:FrameStackObservation, or use ppo.",
    )
    _require(not network.noisy, f"{name} explores by entropy, and does not use network.noisy.")
    _require(
        not network.shared, f"{name} keeps its critics apart, so network.shared must be false."
    )
    _require(
        name != "silcr" or not (settings.normalize_rewards or settings.clip_rewards),
        "silcr's critics never see the env's rewards, so there are none to normalise or clip.",
    )
    for leaf in spaces.actions:
        _require(
            leaf.is_bounded.all(),
            f"{name} squashes actions into their bounds, and the Box '{leaf.name}' is unbounded. "
            "Give it finite bounds, or use ppo.",
        )
    joint = math.prod(n for leaf in spaces.actions if leaf.kind != "box" for n in leaf.choices)
    _require(
        joint <= MOST_JOINT_CHOICES,
        f"{name} scores every combination of discrete choices, and {spaces.action_space} has more "
        f"than its limit of {MOST_JOINT_CHOICES}. Use ppo.",
    )
    rollout = config.env.count * settings.rollout_steps
    _require(
        settings.buffer_size >= rollout,
        f"algorithm.buffer_size is {settings.buffer_size}, below one rollout of {rollout} steps.",
    )
