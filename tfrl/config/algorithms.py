"""Each algorithm's settings, with the defaults that it prefers in the other sections."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from tfrl.config.fields import Count, Fraction, Natural, Number, OrNone, Positive, Section, Weight


class AlgorithmSettings(Section):
    prefers: ClassVar[dict[str, dict[str, Any]]] = {}
    reads_behaviour_log_prob: ClassVar[bool] = False

    name: str
    gamma: Fraction = 0.99
    rollout_steps: Count = 128
    normalize_rewards: bool = False
    clip_rewards: bool = False

    @property
    def collectors(self) -> int:
        """How many sets of `env.count` envs are played."""
        return 1


class ReinforceSettings(AlgorithmSettings):
    prefers = {"optimizer": {"learning_rate": 3e-3}}

    name: Literal["reinforce"] = "reinforce"
    entropy_weight: Weight = 0.0
    minibatches: Count = 1


class ActorCriticSettings(AlgorithmSettings):
    gae_lambda: Fraction = 1.0
    entropy_weight: Weight = 0.01
    value_weight: Weight = 0.5


class A2CSettings(ActorCriticSettings):
    prefers = {"optimizer": {"name": "rmsprop", "learning_rate": 7e-4}}

    name: Literal["a2c"] = "a2c"
    rollout_steps: Count = 5
    non_overlapping_gradients: bool = False


class PPOSettings(ActorCriticSettings):
    reads_behaviour_log_prob = True

    name: Literal["ppo"] = "ppo"
    gae_lambda: Fraction = 0.95
    entropy_weight: Weight = 0.0
    epochs: Count = 10
    minibatches: Count = 8
    clip_range: Positive = 0.2
    target_kl: Annotated[Positive | None, OrNone] = None


class AsynchronousSettings(ActorCriticSettings):
    actors: Annotated[Count, Field(le=1024)] = 4

    @property
    def collectors(self) -> int:
        return self.actors


class A3CSettings(AsynchronousSettings):
    prefers = {
        "env": {"count": 4},
        "network": {"memory_size": 128},
        "optimizer": {"learning_rate": 1e-4, "clip_norm": 40.0},
    }

    name: Literal["a3c"] = "a3c"
    rollout_steps: Count = 30
    entropy_weight: Weight = 0.005
    value_weight: Weight = 0.4


class ImpalaSettings(AsynchronousSettings):
    # The paper's epsilon is for a loss summed over 640 steps, and sits inside the root.
    prefers = {
        "env": {"count": 8},
        "optimizer": {
            "name": "rmsprop",
            "learning_rate": 6e-4,
            "schedule": "linear",
            "epsilon": 1.6e-4,
        },
    }
    reads_behaviour_log_prob = True

    name: Literal["impala"] = "impala"
    rollout_steps: Count = 20
    batch_size: Count = 32
    queue_size: Count = 4
    pull_every: Count = 1
    vtrace: bool = True


class OffPolicySettings(AlgorithmSettings):
    rollout_steps: Count = 8
    batch_size: Count = 256
    buffer_size: Count = 1_000_000
    warmup_steps: Natural = 1_000
    updates_per_step: Positive = 1.0
    tau: Annotated[Fraction, Field(gt=0)] = 0.005
    critic_learning_rate: Weight = 3e-4
    temperature_learning_rate: Weight = 3e-4
    initial_temperature: Positive = 1.0
    target_entropy: Number = 0.0


class SACSettings(OffPolicySettings):
    prefers = {
        "env": {"count": 1},
        "network": {"hidden": [256, 256], "activation": "relu"},
        "optimizer": {"clip_norm": 40.0, "epsilon": 1e-8},
    }

    name: Literal["sac"] = "sac"
    prioritized: bool = False
    priority_exponent: Fraction = 0.6
    importance_exponent: Fraction = 0.4


class SILCRSettings(OffPolicySettings):
    prefers = SACSettings.prefers | {"network": {"hidden": [800, 400], "activation": "relu"}}

    name: Literal["silcr"] = "silcr"
    batch_size: Annotated[Count, Field(multiple_of=2)] = 128
    warmup_steps: Natural = 10_240
    tau: Annotated[Fraction, Field(gt=0)] = 0.05
    expert_buffer_size: Count = 50_000


ALGORITHMS: dict[str, type[AlgorithmSettings]] = {
    "reinforce": ReinforceSettings,
    "a2c": A2CSettings,
    "a3c": A3CSettings,
    "impala": ImpalaSettings,
    "ppo": PPOSettings,
    "sac": SACSettings,
    "silcr": SILCRSettings,
}
