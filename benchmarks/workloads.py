"""The work that is timed, described once. Every contender derives its settings from here.

Both virtualenvs import this module, so it uses the standard library alone.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Workload:
    """What every algorithm has. No side normalises observations or rewards."""

    env: str = "CartPole-v1"
    envs: int = 16
    agents: int = 0  # if not zero, `env` makes a PettingZoo env with this many
    rollout_steps: int
    learning_rate: float = 3e-4
    gamma: float = 0.99
    warmup_steps: int = 0  # steps before the first update

    hidden: tuple[int, ...] = (64, 64)  # policy and value each have these layers to themselves
    activation: str = "tanh"
    lstm_size: int = 0  # if not zero, each also has an LSTM after those layers
    atari: bool = False  # stacked frames into one shared Nature network, in place of `hidden`

    backend: str = "sync"  # tfrl's `env.backend`
    log_every: int  # steps between tfrl's logs: a few a second at most, as in a real run


@dataclass(frozen=True, kw_only=True)
class OnPolicy(Workload):
    entropy_weight: float = 0.01
    value_weight: float = 0.5
    clip_norm: float = 0.5


@dataclass(frozen=True, kw_only=True)
class A2C(OnPolicy):
    rollout_steps: int = 5
    learning_rate: float = 7e-4
    gae_lambda: float = 1.0


@dataclass(frozen=True, kw_only=True)
class IMPALA(OnPolicy):
    """Each env has an actor to itself, and a batch has as many unrolls as there are envs."""


@dataclass(frozen=True, kw_only=True)
class PPO(OnPolicy):
    rollout_steps: int = 128
    epochs: int = 4
    minibatches: int = 4
    clip_range: float = 0.2
    gae_lambda: float = 0.95


@dataclass(frozen=True, kw_only=True)
class Replayed(Workload):
    """Each rollout is followed by one update for each of its steps."""

    envs: int = 1
    warmup_steps: int = 256
    hidden: tuple[int, ...] = (256, 256)
    activation: str = "relu"
    batch_size: int = 256
    buffer_size: int = 1_000_000
    tau: float = 0.005


@dataclass(frozen=True, kw_only=True)
class SAC(Replayed):
    env: str = "Pendulum-v1"
    rollout_steps: int = 32
    log_every: int = 128


@dataclass(frozen=True, kw_only=True)
class DQN(Replayed):
    """As in the paper: neither double nor dueling, and with targets of one step."""

    rollout_steps: int = 4
    log_every: int = 1_024
    batch_size: int = 128
    tau: float = 1.0
    target_every: int = 250
    epsilon: float = 0.1


_A2C_WAITING = A2C(
    env="benchmarks.envs:Waiting", rollout_steps=20, backend="subprocess", log_every=960
)

WORKLOADS: dict[str, Workload] = {
    "a2c": A2C(log_every=10_000),
    "a2c-graph": A2C(backend="graph", log_every=200_000),
    "a2c-pong": A2C(env="ALE/Pong-v5", atari=True, backend="auto", log_every=400),
    "a2c-waiting": _A2C_WAITING,
    "impala-waiting": IMPALA(
        env=_A2C_WAITING.env,
        envs=_A2C_WAITING.envs,
        rollout_steps=_A2C_WAITING.rollout_steps,
        log_every=_A2C_WAITING.log_every,
    ),
    "ppo": PPO(log_every=16_384),
    "ppo-graph": PPO(backend="graph", log_every=102_400),
    "ppo-lstm": PPO(lstm_size=64, log_every=4_096),
    "ppo-agents": PPO(env="benchmarks.agents:Swarm", agents=3, envs=8, log_every=12_288),
    "ppo-spread": PPO(
        env="mpe2.simple_spread_v3:parallel_env", agents=3, envs=8, backend="auto", log_every=3_072
    ),
    "sac": SAC(),
    "sac-every-step": SAC(rollout_steps=1),
    "dqn": DQN(),
}
