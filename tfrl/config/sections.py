"""The sections that every algorithm shares. `docs/config.md` explains each key."""

import re
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    TypeAdapter,
    field_validator,
    model_validator,
)

from tfrl.config.arguments import storable
from tfrl.config.factories import Factory, is_by_key, is_factory
from tfrl.config.fields import (
    AnyCase,
    Count,
    Fraction,
    Mark,
    Natural,
    Number,
    OrNone,
    PathAsText,
    Positive,
    Scheduled,
    Section,
    Weight,
)
from tfrl.errors import nearest

NO_ENV = "<no env>"  # the id in a run that has only data
HELD_OUT_LOSS = "held_out_loss"
ENCODERS = ("mlp", "nature_cnn", "impala_cnn")


def _stored_arguments(kwargs: Any) -> Any:
    return {} if kwargs is None else storable(kwargs) if isinstance(kwargs, dict) else kwargs


def _paths_with_arguments(wrappers: Any) -> Any:
    def stored(wrapper: Any) -> Any:
        arguments = list(wrapper.values()) if isinstance(wrapper, dict) else []
        if not isinstance(wrapper, str) and list(map(type, arguments)) != [dict]:
            raise ValueError("Each wrapper should be an import path, or `path: {argument: value}`")
        return {next(iter(wrapper)): storable(*arguments)} if arguments else wrapper

    wrappers = [] if wrappers is None else wrappers
    return list(map(stored, wrappers)) if isinstance(wrappers, list | tuple) else wrappers


Arguments = Annotated[dict[str, Any], BeforeValidator(_stored_arguments)]
Wrappers = Annotated[list[Any], BeforeValidator(_paths_with_arguments)]


class EnvSettings(Section):
    id: Annotated[str, Field(min_length=1), Mark.CHANGEABLE]
    kwargs: Arguments = Field(default_factory=dict)
    wrappers: Wrappers = Field(default_factory=list)
    count: Annotated[Count, Field(le=2**20), Mark.SHAPING] = 16
    backend: Annotated[Literal["sync", "subprocess", "native", "graph"], AnyCase, Mark.SHAPING] = (
        "sync"
    )
    workers: Annotated[Count, Field(le=1024), Mark.INCIDENTAL] = 1
    max_episode_steps: Annotated[Count | None, OrNone] = None
    agent_index: bool = False
    delay_rewards: bool = False
    step_timeout: Annotated[Positive, Mark.INCIDENTAL] = 60.0
    max_restarts: Annotated[Natural, Mark.INCIDENTAL] = 3
    resume_replay_steps: Natural = 10_000


class EvalEnvSettings(Section):
    """What differs from `env` in evaluation. None is the same as there."""

    id: Annotated[str | None, OrNone, Mark.CHANGEABLE] = None
    kwargs: Annotated[Arguments, Mark.SHAPING] = Field(default_factory=dict)
    wrappers: Annotated[Wrappers | None, Mark.SHAPING] = None
    max_episode_steps: Annotated[Count | None, OrNone, Mark.SHAPING] = None

    @property
    def is_given(self) -> bool:
        return bool(self.model_dump(exclude_none=True) != {"kwargs": {}})

    def over(self, env: EnvSettings) -> EnvSettings:
        given = self.model_dump(exclude_none=True)
        return env.model_copy(update=given | {"kwargs": env.kwargs | self.kwargs})


class ActionSpaceSettings(Section):
    """Each is one number for all of the action's columns, or one for each."""

    choices: Count | Annotated[list[Count], Field(min_length=1)] | None = None
    low: Number | list[Number] | None = None
    high: Number | list[Number] | None = None

    @model_validator(mode="after")
    def _choices_or_bounds(self) -> "ActionSpaceSettings":
        low, high = (np.array(x if x is not None else np.nan) for x in (self.low, self.high))
        if self.model_dump(exclude_none=True).keys() not in ({"choices"}, {"low", "high"}):
            raise ValueError("Input should be {choices: N} or {low: NUMBER, high: NUMBER}")
        if len({low.size, high.size} - {1}) > 1 or (low > high).any():
            raise ValueError("Each low should have a high that is no lower")
        return self


Columns = Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(min_length=1)]


class DataSettings(Section):
    path: Annotated[str | None, OrNone, PathAsText, Mark.CHANGEABLE] = None
    action_space: ActionSpaceSettings | None = None
    observation: Columns = "observation"
    action: Columns = "action"
    reward: str = "reward"
    episode: str = "episode"


class NetworkSettings(Section):
    hidden: Annotated[list[Count], Field(max_length=64)] = Field(default_factory=lambda: [64, 64])
    activation: Annotated[Literal["tanh", "relu", "elu", "gelu", "silu"], AnyCase] = "tanh"
    layer_norm: bool = False
    shared: bool = False
    normalize_observations: bool = False
    normalize_images: bool = False
    unit_free: bool = True
    encoder: Any = "mlp"
    torso: Annotated[Any, OrNone] = None
    critic_only: list[str] = Field(default_factory=list)
    memory: Annotated[Literal["none", "lstm", "gru"], AnyCase] = "none"
    memory_size: Count = 64
    previous_action: bool = False
    previous_reward: bool = False
    noisy: bool = False
    sigma_init: Weight = 0.5
    log_std_init: Annotated[Number, Field(ge=-20, le=2)] = 0.0
    squash_mean: bool = False

    @field_validator("memory", mode="before")
    @classmethod
    def _no_memory(cls, memory: Any) -> Any:
        return "none" if memory is None or memory is False else memory

    @field_validator("encoder")
    @classmethod
    def _known_encoders(cls, encoder: Any) -> Any:
        if is_by_key(encoder):
            return {str(key): _encoder(one) for key, one in encoder.items()}
        return _encoder(encoder)

    @field_validator("torso")
    @classmethod
    def _a_factory(cls, torso: Any) -> Factory | None:
        if torso is not None and not is_factory(torso):
            raise ValueError(
                "Input should be module:factory, or `module:factory: {argument: value}`"
            )
        return _plain(torso)

    @field_validator("critic_only", mode="before")
    @classmethod
    def _keys(cls, keys: Any) -> list[str]:
        keys = [] if keys is None else keys if isinstance(keys, list | tuple) else [keys]
        return [str(key) if isinstance(key, int) else key for key in keys]


class OptimizerSettings(Section):
    name: Annotated[Literal["adam", "rmsprop"], AnyCase, Mark.SHAPING] = "adam"
    learning_rate: Scheduled[Weight] = 3e-4
    schedule: Annotated[Literal["constant", "linear", "cosine"], AnyCase] = "constant"
    clip_norm: Scheduled[Annotated[Positive | None, OrNone]] = 0.5
    weight_decay: Scheduled[Weight] = 0.0
    epsilon: Annotated[Positive, Field(ge=1e-15)] = 1e-5
    decay: Annotated[Fraction, Field(lt=1)] = 0.999
    momentum: Annotated[Fraction, Field(lt=1)] = 0.9


class Metric(NamedTuple):
    """What picks the best policy: `return`, or a key of the last `info`."""

    key: str
    sign: int  # -1 if lower is better

    @property
    def tag(self) -> str:
        return "eval/return" if self.key == "return" else f"eval_info/{self.key}"

    def reaches(self, value: float | None, level: float | None) -> bool:
        """Whether `value` is as good as `level`. None is the worst of all."""
        return level is None or (value is not None and self.sign * value >= self.sign * level)


class RunSettings(Section):
    steps: Annotated[Count, Mark.CHANGEABLE] = 100_000
    seed: Natural = 0
    log_every: Annotated[Count, Mark.INCIDENTAL] = 1_000
    eval_every: Annotated[Natural, Mark.CHANGEABLE] = 10_000
    eval_episodes: Natural = 10
    eval_seed: Natural = 0
    eval_max_steps: Annotated[Count, Mark.CHANGEABLE] = 10_000
    eval_metric: Annotated[str, Field(min_length=1), Mark.SHAPING] = "return"
    max_seconds: Annotated[Positive | None, OrNone, Mark.CHANGEABLE] = None
    patience: Annotated[Count | None, OrNone, Mark.CHANGEABLE] = None
    target: Annotated[Number | None, OrNone, Mark.CHANGEABLE] = None
    trackers: Annotated[list[Literal["mlflow"]], Mark.INCIDENTAL] = Field(default_factory=list)
    checkpoint_seconds: Annotated[Weight, Mark.INCIDENTAL] = 300.0
    init_from: Annotated[str | None, OrNone, PathAsText] = None
    device: Annotated[Any, Mark.INCIDENTAL] = "cpu"
    jit: Annotated[bool, Mark.CHANGEABLE] = True
    deterministic: Annotated[bool, Mark.CHANGEABLE] = False
    cluster: Annotated[str | None, OrNone, Mark.CHANGEABLE] = None
    histograms: Annotated[bool, Mark.INCIDENTAL] = False
    video: Annotated[bool, Mark.INCIDENTAL] = False
    profile: Annotated[bool, Mark.INCIDENTAL] = False

    @field_validator("trackers", mode="before")
    @classmethod
    def _known_trackers(cls, names: Any) -> list[str]:
        names = [] if names is None else names if isinstance(names, list | tuple) else [names]
        if any(str(name).lower() != "mlflow" for name in names):
            raise ValueError("The only tracker is mlflow")
        return ["mlflow"] if names else []

    @field_validator("cluster")
    @classmethod
    def _an_address(cls, address: str | None) -> str | None:
        # Ray reads some words, such as "local", as a request to start a cluster.
        found = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", address or "none:1")
        if not found or int(found[1]) > 65535:
            raise ValueError("Input should be the HOST:PORT of a running Ray cluster's head")
        return address

    @field_validator("device")
    @classmethod
    def _known_devices(cls, device: Any) -> str | list[str]:
        names = [str(name).lower() for name in (device if isinstance(device, list) else [device])]
        if not names or not all(re.fullmatch(r"(cpu|gpu)(:\d{1,2})?", name) for name in names):
            raise ValueError("Input should be auto, cpu, gpu, gpu:INDEX or a list of devices")
        if len({name.removesuffix(":0") for name in names}) < len(names):
            raise ValueError("Each device should be listed once")
        return names if len(names) > 1 else names[0]

    @property
    def metric(self) -> Metric:
        return Metric(self.eval_metric.removeprefix("-"), -1 if self.eval_metric[0] == "-" else 1)

    @property
    def holds_out(self) -> bool:
        """Whether the loss on a part of the data stands in for evaluation."""
        return self.metric.key == HELD_OUT_LOSS and not self.eval_episodes

    @property
    def is_scored(self) -> bool:
        return bool(self.eval_episodes) or self.holds_out

    @property
    def devices(self) -> list[str]:
        return self.device if isinstance(self.device, list) else [self.device]

    @property
    def is_one_program(self) -> bool:
        """XLA compiles for one device, so with several each replica's part is compiled instead."""
        return self.jit and len(self.devices) == 1

    @property
    def is_on_cpu(self) -> bool:
        return self.devices[0].startswith("cpu")

    @property
    def device_names(self) -> list[str]:
        """The devices as TensorFlow names them."""
        return [f"/device:{name.upper()}{'' if ':' in name else ':0'}" for name in self.devices]


def _encoder(encoder: Any) -> Factory:
    if is_factory(encoder):
        return _plain(encoder)
    if str(encoder).lower() in (*ENCODERS, "auto"):
        return str(encoder).lower()
    raise ValueError(
        f"Input should be module:factory or a built-in encoder. {nearest(str(encoder), ENCODERS)}"
    )


def _plain(factory: Any) -> Any:
    try:
        return TypeAdapter(JsonValue).validate_python(_without_tuples(factory))
    except ValueError:
        raise ValueError("Its arguments should be numbers, text, lists or dicts") from None


def _without_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_tuples(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_tuples(item) for item in value]
    return value
