"""Everything that can be known about a run before TensorFlow starts."""

import dataclasses
import importlib.util
import socket
from pathlib import Path
from typing import Any

import gymnasium as gym

from tfrl.config.loading import dotted, load_config
from tfrl.config.sections import NO_ENV, NetworkSettings
from tfrl.config.settings import Config
from tfrl.datasets.dataset import Dataset
from tfrl.datasets.loading import load_dataset
from tfrl.envs.factory import Callables, EnvFactory
from tfrl.envs.probe import EnvFacts, probe
from tfrl.envs.teams import GLOBAL_STATE
from tfrl.errors import InputError, import_extra, missing_extra
from tfrl.evaluation.players import spaces_advice
from tfrl.evaluation.video import open_drawing_env
from tfrl.planning.defaults import absolute_paths, given_keys, resolve, with_defaults
from tfrl.planning.evaluation import check_evaluation, evaluation_factory, probe_eval_env
from tfrl.planning.limits import check_data, check_limits
from tfrl.runs.folder import RunFolder
from tfrl.runs.space_json import spaces_from_json
from tfrl.runtime import hide_gpus
from tfrl.seeds import restored_global_generators
from tfrl.types import State

# What depends on the machine or on timing, and so may come out differently another time.
MACHINE_KEYS = ("env.backend", "env.workers", "run.device", "run.jit")

_CONNECT_SECONDS = 5


@dataclasses.dataclass
class Plan:
    request: Config  # as the user gave it
    config: Config
    factory: EnvFactory
    facts: EnvFacts
    eval_factory: EnvFactory
    eval_facts: EnvFacts
    parent: State | None = None  # the checkpoint of `run.init_from`
    spare_env: gym.Env | None = None  # the probed env, kept if it may be the only one there can be
    dataset: Dataset | None = None

    @property
    def rows(self) -> int:
        """In a batch of one actor's envs."""
        return self.config.env.count * self.facts.spaces.rows

    def close(self) -> None:
        if self.spare_env is not None:
            self.spare_env.close()
            self.spare_env = None


@restored_global_generators()
def make_plan(
    request: Config,
    callables: Callables = Callables(),  # noqa: B008
    *,
    resuming: bool = False,
    has_callbacks: bool = False,
) -> Plan:
    """Try the env, choose what the config leaves out, and refuse what cannot work."""
    config, parent, make = request, None, callables.env
    if request.run.init_from:
        path = Path(request.run.init_from).expanduser().resolve()
        config = load_config(request, {"run.init_from": str(path)})
    if request.run.init_from and not resuming:
        parent = RunFolder.existing(path).checkpoints.load("best")
        inherited = config.algorithm.inherited(parent["config"]["algorithm"], config.run.steps)
        config = with_defaults(config, dotted({"network": parent["config"]["network"]}) | inherited)

    if "run.device" in given_keys(config) and config.run.devices == ["cpu"]:
        hide_gpus()  # an env in TensorFlow starts it as it is tried
    paths = absolute_paths(config)  # before an env can change the working directory
    factory = EnvFactory(config.env, make)
    check_data(config)
    env: Any = None if config.env.id == NO_ENV else factory()
    try:
        facts, dataset = _facts_and_data(load_config(config, paths), env, factory)
        eval_facts = facts
        if config.eval_env.is_given:
            env.close()  # in case there can be only one at a time
            env = None
            eval_facts = probe_eval_env(config, evaluation_factory(config, callables), facts)
        if eval_facts.time_limit:
            config = with_defaults(config, {"run.eval_max_steps": eval_facts.time_limit})
        config = load_config(config, paths)
        config = resolve(config, factory, facts, may_be_reached=has_callbacks or any(callables))
        check_limits(config, factory, facts)
        if parent:
            _check_parent(parent, config, facts)
    except BaseException:
        if env is not None:
            env.close()
        raise
    factory, eval_factory = EnvFactory(config.env, make), evaluation_factory(config, callables)
    eval_factory.keep_apart_from(factory)
    plan = Plan(request, config, factory, facts, eval_factory, eval_facts, parent, env, dataset)
    instances = config.env.count * (config.algorithm.actor_count or 1)
    alone = instances == 1 and config.env.backend == "sync" and not config.run.cluster
    if (
        not alone
        or config.run.eval_episodes
        or (facts.needs_own_thread and config.algorithm.actor_count)
    ):
        plan.close()

    check_evaluation(config, evaluation_factory(config, callables), eval_facts)
    if config.run.cluster:
        import_extra("ray", "cluster", "run.cluster")
        _check_reachable(config.run.cluster)
    if config.run.video:
        open_drawing_env(evaluation_factory(config, callables)).close()
    if config.run.trackers and not importlib.util.find_spec("mlflow"):
        raise missing_extra("mlflow", "run.trackers")
    return plan


def _facts_and_data(
    config: Config, env: gym.Env | None, factory: EnvFactory
) -> tuple[EnvFacts, Dataset | None]:
    if env is None:
        dataset = load_dataset(config.data, None)
        return EnvFacts(dataset.spaces, None, logged_steps=dataset.steps), dataset
    facts = probe(env, factory, GLOBAL_STATE in config.network.critic_only)
    if not config.data.path:
        return facts, None
    dataset = load_dataset(config.data, facts.spaces)
    return dataclasses.replace(facts, logged_steps=dataset.steps), dataset


def _check_parent(parent: State, config: Config, facts: EnvFacts) -> None:
    ours, before = facts.spaces, spaces_from_json(parent["spaces"])
    difference = before.difference(ours)
    # Actions stretch to an env's new bounds, but those of data may be a guess.
    if parent["config"]["env"]["id"] == NO_ENV and not difference:
        for old, new in zip(before.actions, ours.actions, strict=True):
            if (old.low != new.low).any() or (old.high != new.high).any():
                difference = f"its actions are {before.action_space}, and here {ours.action_space}"
    if difference:
        misfit = f"{difference}.{spaces_advice(parent['config']['env']['id'])}"
        raise InputError(f"The policy of run.init_from does not fit this env: {misfit}")
    theirs = NetworkSettings.model_validate(parent["config"]["network"])
    for key, value in theirs.model_dump(exclude={"sigma_init", "log_std_init"}).items():
        if getattr(config.network, key) != value:
            raise InputError(
                f"network.{key} is {getattr(config.network, key)}, but {value} in run.init_from. "
                "Leave it out, to take the parent's."
            )


def _check_reachable(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise InputError(
            f"Cannot reach a Ray cluster at {address}: {error.strerror or error}. "
            "Give run.cluster the address that `ray start` printed."
        ) from error
