"""What an algorithm says about itself, and the rules that on-policy or off-policy ones share."""

import dataclasses
import pkgutil
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import Field

from tfrl.config.fields import Count, Fraction, Mark, Natural, Positive, Scheduled, Section, Share
from tfrl.config.inputs import is_convolved
from tfrl.config.sections import EnvSettings, NetworkSettings, OptimizerSettings, RunSettings
from tfrl.errors import InputError, nearest
from tfrl.imports import import_callable
from tfrl.runtime import start_tensorflow
from tfrl.spaces import Spaces

FEATURES = {
    "discrete",
    "continuous",
    "critic",
    "memory",
    "noisy",
    "n_steps",
    "devices",
    "cluster",
    "data",
}

_BUFFER_BYTES = 4 * 2**30


@dataclasses.dataclass(frozen=True)
class Task:
    """What the rules may look at: the other sections of the config, and the env."""

    env: EnvSettings
    network: NetworkSettings
    optimizer: OptimizerSettings
    run: RunSettings
    spaces: Spaces
    time_limit: int | None
    replayed_step_bytes: int
    logged_steps: int = 0

    @property
    def rows(self) -> int:
        """In a batch of one actor's envs: one for each agent of each."""
        return self.env.count * self.spaces.rows


class AlgorithmSettings(Section):
    """The fields are the `algorithm` section. All else that differs by algorithm is here too."""

    learner: ClassVar[str]  # import paths, since the classes need TensorFlow
    trainer: ClassVar[str]
    supports: ClassVar[set[str]] = {"discrete", "continuous", "critic"}
    prefers: ClassVar[dict[str, Any]] = {}  # defaults by dotted key, laid over those of its bases
    whole_episodes: ClassVar[bool] = False
    reads_behaviour_log_prob: ClassVar[bool] = False
    is_offline: ClassVar[bool] = False  # it learns from data alone, and its steps are updates
    can_hold_out: ClassVar[bool] = False  # its learner's `loss` on other data ranks its policies

    name: str
    gamma: Fraction = 0.99
    rollout_steps: Count = 128
    normalize_rewards: Annotated[bool, Mark.SHAPING] = False
    clip_rewards: bool = False

    def learner_class(self) -> Any:
        return find_learner(self.name) if ":" in self.name else pkgutil.resolve_name(self.learner)

    @property
    def actor_count(self) -> int:
        """How many actors play `env.count` envs each. With none, the trainer plays them."""
        return 0

    def defaults(self, task: Task) -> dict[str, Any]:
        """Defaults that depend on the task, by dotted key. `prefers` has been applied."""
        return {}

    def refusals(self, task: Task) -> Iterator[str]:
        """Reasons why this cannot train."""
        yield from ()

    def idle_keys(self, task: Task) -> dict[str, str]:
        """Dotted keys that can have no effect, each with the reason."""
        return {} if "critic" in self.supports else {"network.shared": f"{self.name} has no critic"}

    def search_space(self, task: Task) -> dict[str, Any]:
        """What `tfrl tune` searches unless it is given a space, in the form of a space's file."""
        return {
            "optimizer.learning_rate": {"low": 1e-4, "high": 5e-3, "log": True},
            "algorithm.gamma": [0.9, 0.95, 0.98, 0.99, 0.995],
        }

    @property
    def looks_ahead(self) -> bool:
        """Whether its targets sum several replayed steps."""
        return False

    @property
    def steps_of_a_draw(self) -> float:
        """How long exploration noise lasts."""
        return 1

    def inherited(self, parent: dict[str, Any], steps: int) -> dict[str, Any]:
        """Defaults from the `algorithm` of `run.init_from`, whose critic has its own units."""
        own = {"algorithm.normalize_rewards": parent["normalize_rewards"]}
        return own if parent["name"] == self.name else {}

    def bytes_held(self, task: Task) -> dict[str, int]:
        """What it keeps in memory besides a rollout, by what holds them."""
        return {}

    def steps_in_update(self, task: Task) -> int:
        """How many steps pass through the network at once."""
        return task.rows * self.rollout_steps


class OnPolicySettings(AlgorithmSettings):
    trainer = "tfrl.trainers.on_policy:make_trainer"
    supports = AlgorithmSettings.supports | {"memory", "noisy"}
    reads_behaviour_log_prob = True

    def defaults(self, task: Task) -> dict[str, Any]:
        convolved = [is_convolved(leaf, task.network) for leaf in task.spaces.observations]
        shares = "critic" in self.supports and any(convolved) and not task.network.critic_only
        chosen: dict[str, Any] = {"network.shared": shares}
        # A convolutional encoder ends in a dense layer of its own.
        return chosen | {"network.hidden": []} if all(convolved) else chosen

    def search_space(self, task: Task) -> dict[str, Any]:
        spread = {"network.log_std_init": [-1.5, -0.7, 0.0]} if task.spaces.continuous_size else {}
        return super().search_space(task) | spread | {"optimizer.schedule": ["constant", "linear"]}


class SampledSettings(AlgorithmSettings):
    """For algorithms that learn from batches of stored transitions."""

    prefers = {
        "network.hidden": [256, 256],
        "network.activation": "relu",
        "optimizer.clip_norm": 40.0,
        "optimizer.epsilon": 1e-8,
    }

    batch_size: Count = 256
    n_steps: Annotated[Count, Field(le=1_000)] = 1
    sequence_steps: Annotated[Count, Field(multiple_of=2, le=10_000)] = 32

    @property
    def looks_ahead(self) -> bool:
        return self.n_steps > 1

    def rows_in_batch(self, network: NetworkSettings) -> int:
        """How many observations pass through a network for a batch."""
        if network.memory == "none":
            return self.batch_size
        return 2 * self.batch_size * (self.sequence_steps + self.n_steps) // self.sequence_steps

    def idle_keys(self, task: Task) -> dict[str, str]:
        own = {"algorithm.sequence_steps": "network.memory is none"}
        return super().idle_keys(task) | (own if task.network.memory == "none" else {})

    def refusals(self, task: Task) -> Iterator[str]:
        if task.network.memory != "none" and self.batch_size % self.sequence_steps:
            yield (
                "With memory, a batch is made of sequences, so algorithm.sequence_steps "
                f"({self.sequence_steps}) must divide algorithm.batch_size ({self.batch_size})."
            )
        if task.network.shared:
            yield f"{self.name} has no value head to share a torso with. Leave network.shared off."

    def bytes_held(self, task: Task) -> dict[str, int]:
        size = 2 * self.steps_in_update(task) * task.spaces.step_bytes
        return {"A batch (algorithm.batch_size)": size}

    def steps_in_update(self, task: Task) -> int:
        return self.rows_in_batch(task.network)


class OfflineSettings(SampledSettings):
    trainer = "tfrl.trainers.offline:OfflineTrainer"
    supports = AlgorithmSettings.supports | {"data"}
    # With its mean squashed, the policy can become either an actor-critic's or a soft one's.
    prefers = {"network.squash_mean": True, "optimizer.schedule": "cosine"}
    is_offline = True

    def idle_keys(self, task: Task) -> dict[str, str]:
        keys = "algorithm.rollout_steps", "env.delay_rewards", "env.resume_replay_steps"
        return super().idle_keys(task) | dict.fromkeys(keys, f"{self.name} learns from data alone")


class ReplaySettings(SampledSettings):
    trainer = "tfrl.trainers.off_policy:OffPolicyTrainer"
    prefers = {"env.count": 1}

    rollout_steps: Count = 8
    buffer_size: Annotated[Count, Mark.SHAPING] = 1_000_000
    warmup_steps: Natural = 1_000
    updates_per_step: Positive = 1.0
    tau: Scheduled[Share] = 0.005
    held_noise_steps: Annotated[Positive, Field(ge=1), Mark.SHAPING] = 1.0

    @property
    def steps_of_a_draw(self) -> float:
        return self.held_noise_steps

    def defaults(self, task: Task) -> dict[str, Any]:
        fitting = _BUFFER_BYTES // task.replayed_step_bytes
        return {"algorithm.buffer_size": min(self.buffer_size, fitting)}

    def idle_keys(self, task: Task) -> dict[str, str]:
        own = {"network.squash_mean": f"{self.name} has its own way to keep within bounds"}
        return super().idle_keys(task) | own

    def search_space(self, task: Task) -> dict[str, Any]:
        own = {"algorithm.tau": [0.005, 0.02, 0.05], "algorithm.batch_size": [64, 128, 256]}
        return super().search_space(task) | own

    def refusals(self, task: Task) -> Iterator[str]:
        yield from super().refusals(task)
        for leaf in task.spaces.actions:
            if not leaf.is_bounded.all():
                yield (
                    f"{self.name} explores within the bounds of an action, and the Box "
                    f"'{leaf.name}' is unbounded. Give it finite bounds, or use ppo."
                )
        if self.buffer_size < (steps := task.rows * self.rollout_steps):
            yield f"algorithm.buffer_size is {self.buffer_size}, below a rollout of {steps} steps."
        if task.logged_steps and self.batch_size < 2:
            yield "Half of each batch comes from the data, so algorithm.batch_size cannot be 1."

    def bytes_held(self, task: Task) -> dict[str, int]:
        size = self.buffer_size * task.replayed_step_bytes
        return super().bytes_held(task) | {"The replay buffer (algorithm.buffer_size)": size}


class OffPolicySettings(ReplaySettings):
    """For an algorithm that leaves its replay to tfrl."""

    prioritized: Annotated[bool, Mark.SHAPING] = False
    priority_exponent: Fraction = 0.6
    importance_exponent: Fraction = 0.4

    def idle_keys(self, task: Task) -> dict[str, str]:
        keys = () if self.prioritized else ("priority_exponent", "importance_exponent")
        own = {f"algorithm.{key}": "algorithm.prioritized is false" for key in keys}
        return super().idle_keys(task) | own

    def refusals(self, task: Task) -> Iterator[str]:
        yield from super().refusals(task)
        if self.prioritized and task.network.memory != "none":
            yield (
                "algorithm.prioritized ranks single steps, and network.memory replays sequences. "
                "Turn one of them off."
            )


def find_learner(path: str) -> Any:
    """A user's algorithm, by its import path."""
    # Its module imports TensorFlow before the spaces are known, and images would miss oneDNN most.
    start_tensorflow(convolutions=True)
    learner = import_callable(path)
    settings: Any = getattr(learner, "Settings", None)
    if not (isinstance(settings, type) and issubclass(settings, OnPolicySettings | ReplaySettings)):
        raise InputError(
            f"The algorithm '{path}' needs an inner class Settings that extends "
            "tfrl.extend.OnPolicySettings or OffPolicySettings."
        )
    for method in ("make_policy(config, spaces)", "update(self, batch)"):
        if not callable(getattr(learner, method.partition("(")[0], None)):
            raise InputError(f"The algorithm '{path}' has no method {method}.")
    for feature in set(settings.supports) - FEATURES:
        raise InputError(f"'{path}' supports '{feature}'. {nearest(feature, sorted(FEATURES))}")
    return learner
