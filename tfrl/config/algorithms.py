"""The settings and rules of each built-in algorithm."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import Field

from tfrl.config import heuristics
from tfrl.config.fields import (
    Count,
    Fraction,
    Mark,
    Natural,
    Number,
    OrNone,
    Positive,
    Scheduled,
    Share,
    Weight,
)
from tfrl.config.rules import (
    AlgorithmSettings,
    OfflineSettings,
    OffPolicySettings,
    OnPolicySettings,
    ReplaySettings,
    Task,
    find_learner,
)
from tfrl.config.sections import HELD_OUT_LOSS
from tfrl.errors import InputError, nearest

_MOST_JOINT_CHOICES = 1024
_ENTROPY_RANGE = {"algorithm.entropy_weight": [0.0, 0.001, 0.005, 0.01, 0.03]}


class PolicyGradientSettings(OnPolicySettings):
    """The fields' own defaults are for dense networks. Images have others, mostly the papers'."""

    usual_rate: ClassVar[float]
    for_images: ClassVar[dict[str, Any]]

    def defaults(self, task: Task) -> dict[str, Any]:
        own = self.for_images if heuristics.has_images(task) else self.dense_defaults(task)
        return super().defaults(task) | own

    def dense_defaults(self, task: Task) -> dict[str, Any]:
        return heuristics.dense_network(task) | {
            "algorithm.gamma": heuristics.gamma(task),
            "optimizer.learning_rate": heuristics.policy_rate(task, self.usual_rate),
            "optimizer.schedule": "linear",
        }


class ReinforceSettings(PolicyGradientSettings):
    learner = "tfrl.algorithms.reinforce:Reinforce"
    supports = OnPolicySettings.supports - {"critic"}
    usual_rate = 1e-2
    for_images = {"optimizer.learning_rate": 3e-3}
    whole_episodes = True
    reads_behaviour_log_prob = False

    entropy_weight: Scheduled[Weight] = 0.0
    minibatches: Count = 1

    def defaults(self, task: Task) -> dict[str, Any]:
        return super().defaults(task) | {"env.count": 4 if self.minibatches == 1 else 16}

    def dense_defaults(self, task: Task) -> dict[str, Any]:
        steady = {"network.activation": "tanh", "network.layer_norm": False}  # under noisy returns
        return super().dense_defaults(task) | steady

    def search_space(self, task: Task) -> dict[str, Any]:
        return super().search_space(task) | _ENTROPY_RANGE

    def refusals(self, task: Task) -> Iterator[str]:
        return _minibatch_refusals(task, self.rollout_steps, self.minibatches)


class ActorCriticSettings(PolicyGradientSettings):
    gae_lambda: Fraction = 0.97
    entropy_weight: Scheduled[Weight] = 0.01
    value_weight: Scheduled[Weight] = 0.5

    def search_space(self, task: Task) -> dict[str, Any]:
        own = {
            "algorithm.gae_lambda": [0.8, 0.9, 0.95, 1.0],
            "algorithm.rollout_steps": [8, 16, 32, 64],
        }
        return super().search_space(task) | _ENTROPY_RANGE | own


class SingleUpdateSettings(ActorCriticSettings):
    """For those that take one gradient step on a batch, and so must make each one count."""

    rollout_steps: Count = 32

    def dense_defaults(self, task: Task) -> dict[str, Any]:
        own: dict[str, Any] = {"network.activation": "relu"}
        if task.optimizer.name == "adam":
            own |= {"optimizer.momentum": 0.5, "optimizer.decay": 0.99}
        return super().dense_defaults(task) | own


class A2CSettings(SingleUpdateSettings):
    learner = "tfrl.algorithms.a2c:A2C"
    supports = OnPolicySettings.supports | {"devices"}
    usual_rate = 3e-3
    for_images = {
        "algorithm.rollout_steps": 5,
        "algorithm.gae_lambda": 1.0,
        "optimizer.name": "rmsprop",
        "optimizer.learning_rate": 7e-4,
    }
    reads_behaviour_log_prob = False

    non_overlapping_gradients: bool = False

    def dense_defaults(self, task: Task) -> dict[str, Any]:
        count = max(heuristics.batch_steps(task) // 256, 4, len(task.run.devices))
        return super().dense_defaults(task) | {"env.count": count}

    def refusals(self, task: Task) -> Iterator[str]:
        if self.non_overlapping_gradients and not task.network.shared:
            yield (
                "algorithm.non_overlapping_gradients is about a shared torso. "
                "Set network.shared to true."
            )
        yield from _device_refusals(task, task.rows)


class PPOSettings(ActorCriticSettings):
    learner = "tfrl.algorithms.ppo:PPO"
    supports = OnPolicySettings.supports | {"devices"}
    usual_rate = 1e-3
    for_images = {
        "algorithm.epochs": 3,
        "algorithm.gae_lambda": 0.9,
        "algorithm.entropy_weight": 0.01,
        "algorithm.recompute_advantages": False,
        "optimizer.learning_rate": 4e-4,
        "optimizer.schedule": "linear",
    }

    entropy_weight: Scheduled[Weight] = 0.0
    epochs: Count = 10
    minibatches: Count = 8
    clip_range: Scheduled[Positive] = 0.2
    target_kl: Annotated[Positive | None, OrNone] = None
    recompute_advantages: bool = True
    critic_learning_rate: Annotated[Scheduled[Weight] | None, OrNone] = None
    critic_warmup_steps: Natural = 0

    def inherited(self, parent: dict[str, Any], steps: int) -> dict[str, Any]:
        own = {
            "algorithm.critic_warmup_steps": min(10_000, steps // 3),
            "algorithm.target_kl": 0.01,
            "optimizer.learning_rate": 1e-4,
        }
        return super().inherited(parent, steps) | (own if is_offline(parent["name"]) else {})

    def defaults(self, task: Task) -> dict[str, Any]:
        return super().defaults(task) | self._batch_defaults(task)

    def dense_defaults(self, task: Task) -> dict[str, Any]:
        rate = task.optimizer.learning_rate
        if "learning_rate" not in task.optimizer.model_fields_set:
            rate = heuristics.learning_rate(task, self.usual_rate)
        own: dict[str, Any] = {
            "algorithm.gae_lambda": heuristics.gae_lambda(task),
            "algorithm.critic_learning_rate": rate * 2.5,  # which would wreck the actor
        }
        if heuristics.is_finite(task):  # where a policy can soon stop exploring altogether
            own |= {"algorithm.entropy_weight": 0.01, "network.activation": "tanh"}
        return super().dense_defaults(task) | own

    def _batch_defaults(self, task: Task) -> dict[str, Any]:
        """The shape of a rollout, around whichever of its keys are given."""
        envs, steps = task.env.count, self.rollout_steps
        if "count" not in task.env.model_fields_set:
            envs = math.ceil(envs / task.spaces.rows)
        rows, has_memory = envs * task.spaces.rows, task.network.memory != "none"
        if "rollout_steps" not in self.model_fields_set:
            wanted = 1_024 if heuristics.has_images(task) else heuristics.batch_steps(task)
            steps = min(max(wanted // rows, 16), 128 if has_memory else wanted)
            steps = max(steps, math.ceil(self.minibatches * len(task.run.devices) / rows))
        parts = math.gcd(rows, self.minibatches) if has_memory else self.minibatches
        return {
            "env.count": envs,
            "algorithm.rollout_steps": steps,
            "algorithm.minibatches": min(parts, rows * steps),
        }

    def idle_keys(self, task: Task) -> dict[str, str]:
        keys = "algorithm.target_kl", "algorithm.recompute_advantages"
        own = dict.fromkeys(keys, "it acts on later epochs, and algorithm.epochs is 1")
        return super().idle_keys(task) | (own if self.epochs == 1 else {})

    def search_space(self, task: Task) -> dict[str, Any]:
        own = {"algorithm.rollout_steps": [16, 32, 64, 128, 256], "algorithm.epochs": [4, 10, 20]}
        return super().search_space(task) | own | {"algorithm.clip_range": [0.1, 0.2, 0.3]}

    def refusals(self, task: Task) -> Iterator[str]:
        return _minibatch_refusals(task, self.rollout_steps, self.minibatches)


class AsynchronousSettings(SingleUpdateSettings):
    prefers = {"env.count": 4}

    actors: Annotated[Count, Field(le=1024)] = 4

    @property
    def actor_count(self) -> int:
        return self.actors


class A3CSettings(AsynchronousSettings):
    learner = "tfrl.algorithms.a3c:A3C"
    trainer = "tfrl.trainers.shared:SharedNetworkTrainer"
    supports = OnPolicySettings.supports | {"cluster"}
    prefers = {"network.memory_size": 128}
    usual_rate = 1.5e-3
    for_images = {
        "algorithm.rollout_steps": 30,
        "algorithm.gae_lambda": 1.0,
        "algorithm.entropy_weight": 0.005,
        "optimizer.learning_rate": 1e-4,
        "optimizer.clip_norm": 40.0,
    }
    reads_behaviour_log_prob = False

    value_weight: Scheduled[Weight] = 0.4


class ImpalaSettings(AsynchronousSettings):
    learner = "tfrl.algorithms.impala:Impala"
    trainer = "tfrl.trainers.queued:QueuedTrainer"
    supports = OnPolicySettings.supports | {"cluster", "devices"}
    usual_rate = 1e-3
    for_images = {
        "algorithm.rollout_steps": 20,
        "algorithm.batch_size": 32,
        "algorithm.gae_lambda": 1.0,
        "optimizer.name": "rmsprop",
        "optimizer.learning_rate": 6e-4,
        "optimizer.schedule": "linear",
        # The paper's is for a loss summed over 640 steps, and sits inside the root.
        "optimizer.epsilon": 1.6e-4,
    }

    batch_size: Count = 4
    queue_size: Count = 4
    pull_every: Count = 1
    vtrace: bool = True

    def dense_defaults(self, task: Task) -> dict[str, Any]:
        own = {"algorithm.batch_size": max(self.batch_size, len(task.run.devices))}
        return super().dense_defaults(task) | own

    def refusals(self, task: Task) -> Iterator[str]:
        return _device_refusals(task, self.batch_size)

    def bytes_held(self, task: Task) -> dict[str, int]:
        unrolls = self.batch_size + self.queue_size * task.rows
        size = unrolls * self.rollout_steps * task.spaces.step_bytes
        return {"The queue (algorithm.batch_size and queue_size)": size}


class SoftSettings(ReplaySettings):
    supports = ReplaySettings.supports | {"memory", "n_steps"}
    continuous_entropy: ClassVar[float]  # the default target, for each entry

    critic_learning_rate: Scheduled[Weight] = 3e-4
    temperature_learning_rate: Scheduled[Weight] = 3e-4
    policy_delay: Count = 1
    initial_temperature: Positive = 1.0
    target_entropy: Number = 0.0
    imitation_weight: Scheduled[Weight] = 0.0
    critic_warmup_steps: Natural = 0

    def defaults(self, task: Task) -> dict[str, Any]:
        spaces, rate = task.spaces, heuristics.replay_rate(task)
        # With masks the most entropy there can be varies, and a target above it has no fixed point.
        share = 0.1 if spaces.mask_source else 0.5
        entropy = share * sum(map(math.log, spaces.discrete_parts))
        entropy += self.continuous_entropy * spaces.continuous_size
        return super().defaults(task) | {
            "optimizer.learning_rate": rate,
            "algorithm.critic_learning_rate": rate,
            "algorithm.temperature_learning_rate": rate,
            "algorithm.target_entropy": round(entropy, 4),
        }

    def idle_keys(self, task: Task) -> dict[str, str]:
        own = {"network.log_std_init": f"{self.name} computes its spread from the observation"}
        if not self.temperature_learning_rate:
            own["algorithm.target_entropy"] = "algorithm.temperature_learning_rate is 0"
        if self.critic_warmup_steps <= self.warmup_steps and not task.run.init_from:
            own["algorithm.critic_warmup_steps"] = "it ends within algorithm.warmup_steps"
        return super().idle_keys(task) | own

    def search_space(self, task: Task) -> dict[str, Any]:
        return super().search_space(task) | {
            "algorithm.n_steps": [1, 3],
            "algorithm.initial_temperature": [0.001, 0.01, 0.1, 1.0],
        }

    def refusals(self, task: Task) -> Iterator[str]:
        yield from super().refusals(task)
        if math.prod(task.spaces.discrete_parts) > _MOST_JOINT_CHOICES:
            yield (
                f"{self.name} scores every combination of discrete choices, and "
                f"{task.spaces.action_space} has more than its limit of {_MOST_JOINT_CHOICES}. "
                "Use ppo."
            )


class SACSettings(OffPolicySettings, SoftSettings):
    learner = "tfrl.algorithms.sac:SAC"
    supports = SoftSettings.supports | {"data"}
    prefers = {"network.hidden": [128, 128]}
    continuous_entropy = -0.5

    tau: Scheduled[Share] = 0.01
    policy_delay: Count = 2

    def inherited(self, parent: dict[str, Any], steps: int) -> dict[str, Any]:
        own = {
            "algorithm.critic_warmup_steps": min(4_000, steps // 3),
            "algorithm.imitation_weight": 0.3,
        }
        return super().inherited(parent, steps) | (own if is_offline(parent["name"]) else {})

    def defaults(self, task: Task) -> dict[str, Any]:
        return super().defaults(task) | {
            "algorithm.n_steps": 1 if task.spaces.continuous_size else 3,
            # A batch of sequences has less variety.
            "algorithm.batch_size": 128 if task.network.memory == "none" else 256,
            # The temperature is in the units of the rewards, and normalised ones are small.
            "algorithm.initial_temperature": 0.01 if self.normalize_rewards else 1.0,
            "network.layer_norm": bool(task.network.hidden),
        }


class DQNSettings(OffPolicySettings):
    learner = "tfrl.algorithms.dqn:DQN"
    supports = {"discrete", "critic", "memory", "noisy", "n_steps", "data"}
    prefers = {
        "network.hidden": [128, 128],
        "optimizer.schedule": "linear",  # a greedy policy is only as steady as its values
        "optimizer.clip_norm": 10.0,
    }

    batch_size: Count = 128
    tau: Scheduled[Share] = 1.0
    n_steps: Annotated[Count, Field(le=1_000)] = 3
    held_noise_steps: Annotated[Positive, Field(ge=1), Mark.SHAPING] = 2.0
    target_every: Count = 100
    double: bool = True
    dueling: Annotated[bool, Mark.SHAPING] = True
    epsilon: Fraction = 0.05
    epsilon_steps: Natural = 0

    def inherited(self, parent: dict[str, Any], steps: int) -> dict[str, Any]:
        own = {"algorithm.dueling": parent["dueling"]} if parent["name"] == self.name else {}
        return super().inherited(parent, steps) | own

    def defaults(self, task: Task) -> dict[str, Any]:
        starts_blind = not (task.network.noisy or task.run.init_from)
        own = {
            "algorithm.epsilon_steps": task.run.steps // 5 if starts_blind else 0,
            "algorithm.updates_per_step": heuristics.updates_per_step(task),
            "optimizer.learning_rate": heuristics.replay_rate(task),
        }
        for_images = {"algorithm.batch_size": 32} if heuristics.has_images(task) else {}
        return super().defaults(task) | own | for_images

    def search_space(self, task: Task) -> dict[str, Any]:
        space = super().search_space(task)
        del space["algorithm.tau"]  # whose range is for a target that moves in every update
        return space | {
            "algorithm.target_every": [30, 100, 500],
            "algorithm.n_steps": [1, 3, 5],
            "algorithm.held_noise_steps": [1, 2, 8],
        }

    def refusals(self, task: Task) -> Iterator[str]:
        yield from super().refusals(task)
        if task.network.critic_only:
            yield "dqn acts by its critic, so nothing can be network.critic_only. Use sac or ppo."


class SILCRSettings(SoftSettings):
    learner = "tfrl.algorithms.silcr:SILCR"
    prefers = {
        "network.hidden": [800, 400],
        "algorithm.clip_rewards": False,
        "algorithm.normalize_rewards": False,
        "optimizer.learning_rate": 3e-4,
    }
    continuous_entropy = -1.0

    batch_size: Annotated[Count, Field(multiple_of=2)] = 128
    warmup_steps: Natural = 10_240
    tau: Scheduled[Share] = 0.05
    expert_buffer_size: Annotated[Count, Mark.SHAPING] = 50_000

    def refusals(self, task: Task) -> Iterator[str]:
        yield from super().refusals(task)
        if self.normalize_rewards or self.clip_rewards:
            yield "silcr's critics never see the env's rewards, so none are normalised or clipped."

    def bytes_held(self, task: Task) -> dict[str, int]:
        size = self.expert_buffer_size * task.spaces.step_bytes
        return super().bytes_held(task) | {"The expert buffer (algorithm.expert_buffer_size)": size}


class CloningSettings(OfflineSettings):
    """For those whose policy is fitted to the logged actions."""

    passes: ClassVar[int]  # over the data
    fewest_updates: ClassVar[int]

    smoothing: Annotated[Share, Field(lt=1)] = 0.1

    def defaults(self, task: Task) -> dict[str, Any]:
        updates = self.passes * task.logged_steps / self.batch_size
        updates = int(round(min(max(updates, self.fewest_updates), 500_000), -3))
        return {
            "run.steps": updates,
            "network.layer_norm": bool(task.network.hidden),
            "optimizer.learning_rate": 1e-3 if task.logged_steps < 100_000 else 5e-4,
        }


class BCSettings(CloningSettings):
    learner = "tfrl.algorithms.bc:BC"
    supports = OfflineSettings.supports - {"critic"} | {"memory"}
    can_hold_out = True
    passes, fewest_updates = 30, 3_000

    def defaults(self, task: Task) -> dict[str, Any]:
        own = {} if task.run.eval_episodes else {"run.eval_metric": f"-{HELD_OUT_LOSS}"}
        return super().defaults(task) | own

    def idle_keys(self, task: Task) -> dict[str, str]:
        keys = "algorithm.gamma", "algorithm.normalize_rewards", "algorithm.clip_rewards"
        return super().idle_keys(task) | dict.fromkeys(keys, "bc does not learn from rewards")

    def search_space(self, task: Task) -> dict[str, Any]:
        rate = super().search_space(task)["optimizer.learning_rate"]
        return {"optimizer.learning_rate": rate, "optimizer.weight_decay": [0.0, 0.01, 0.1]}


class IQLSettings(CloningSettings):
    learner = "tfrl.algorithms.iql:IQL"
    supports = OfflineSettings.supports | {"n_steps"}
    passes, fewest_updates = 100, 2_000

    expectile: Annotated[Share, Field(lt=1)] = 0.7
    advantage_weight: Scheduled[Weight] = 3.0
    tau: Scheduled[Share] = 0.02

    def search_space(self, task: Task) -> dict[str, Any]:
        own = {
            "algorithm.expectile": [0.6, 0.7, 0.8, 0.9],
            "algorithm.advantage_weight": [1, 3, 10],
        }
        return super().search_space(task) | own


ALGORITHMS: dict[str, type[AlgorithmSettings]] = {
    "reinforce": ReinforceSettings,
    "a2c": A2CSettings,
    "a3c": A3CSettings,
    "impala": ImpalaSettings,
    "ppo": PPOSettings,
    "dqn": DQNSettings,
    "sac": SACSettings,
    "silcr": SILCRSettings,
    "bc": BCSettings,
    "iql": IQLSettings,
}
FIRST_CHOICE = "ppo"  # it takes any env


def settings_class(name: str) -> type[AlgorithmSettings]:
    if ":" in name:
        return find_learner(name).Settings
    if name not in ALGORITHMS:
        hint = f"{nearest(name, ALGORITHMS)} Name one of your own as module:Name."
        raise InputError(f"Unknown algorithm '{name}'. {hint}")
    return ALGORITHMS[name]


def is_offline(name: str) -> bool:
    return name in ALGORITHMS and ALGORITHMS[name].is_offline


def spelt_plainly(name: object) -> str:
    text = str(name).strip()
    return text if ":" in text else text.lower()


def _minibatch_refusals(task: Task, steps: int, minibatches: int) -> Iterator[str]:
    count, has_memory = task.rows, task.network.memory != "none"
    if has_memory and count % minibatches:
        rows = "env.count" + " times the agents" * bool(task.spaces.agents)
        yield (
            "With memory, a minibatch holds whole sequences, so algorithm.minibatches "
            f"({minibatches}) must divide {rows} ({count})."
        )
    whole = count if has_memory else count * steps
    if minibatches > whole:
        yield f"algorithm.minibatches is {minibatches}, but a rollout has {whole} steps."
    yield from _device_refusals(task, whole // minibatches)


def _device_refusals(task: Task, batch_size: int) -> Iterator[str]:
    if batch_size < len(task.run.devices):
        yield f"A batch of {batch_size} cannot be shared among {len(task.run.devices)} devices."
