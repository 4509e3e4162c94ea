"""From the arguments of a command or a function to the config that they ask for."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tfrl.config.loading import ConfigSource, is_preset, laid_over, load_config
from tfrl.config.presets import preset_for
from tfrl.config.sections import NO_ENV
from tfrl.config.settings import Config
from tfrl.console import show_messages
from tfrl.envs.factory import Callables, EnvCallable, name_of
from tfrl.errors import InputError
from tfrl.leaves import is_under
from tfrl.planning.defaults import given_keys
from tfrl.runs.folder import RunFolder


class Request(NamedTuple):
    config: Config
    callables: Callables  # the envs that a config cannot hold
    name: str  # for a folder
    chosen: set[str]  # the dotted keys that the user chose, and not a preset


def make_request(
    config: ConfigSource,
    algo: str | type | None,
    env: str | EnvCallable | None,
    eval_env: str | EnvCallable | None,
    steps: int | None,
    overrides: Mapping[str, Any] | None,
    seed: int | None = None,
    data: str | os.PathLike[str] | None = None,
) -> Request:
    show_messages()
    (env_id, make), (eval_id, eval_make) = named_env(env), named_env(eval_env, "eval_env")
    if isinstance(algo, type):
        algo = _path_of(algo)
    if config is None and isinstance(algo, str) and env_id and not _follows_logs(overrides):
        config = preset_for(env_id, algo)
    flags: dict[str, Any] = {"algorithm.name": algo, "env.id": env_id, "eval_env.id": eval_id}
    flags |= {"run.steps": steps, "run.seed": seed, "data.path": data}
    flags = laid_over(given(flags), overrides or {})
    request = load_config(config, flags)
    if request.run.init_from and is_preset(config):  # the parent's network stands in for its own
        request = load_config(config, {"network": {}} | flags)
    chosen = set(given_keys(request))
    if is_preset(config):  # a release may retune it
        named = (*flags, "env.id", "algorithm.name")
        chosen = {x for x in chosen if any(is_under(x, y) or is_under(y, x) for y in named)}
    chosen |= {"env.kwargs", "env.wrappers", "run.seed"}  # leaving these out is a choice too
    name = _run_name(None if algo or env else config, request)
    return Request(request, Callables(make, eval_make), name, chosen)


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def named_env(
    env: str | EnvCallable | None, role: str = "env"
) -> tuple[str | None, EnvCallable | None]:
    if env is None or isinstance(env, str):
        return env, None
    if not callable(env):
        raise InputError(
            f"{role} is a {type(env).__name__}; expected an id, or a callable that makes a new env "
            "each time, such as `lambda: MyEnv()`."
        )
    return name_of(env), env


def _follows_logs(overrides: Mapping[str, Any] | None) -> bool:
    """A preset is tuned to start from nothing, and would wreck a clone."""
    parent = (overrides or {}).get("run.init_from")
    if not isinstance(parent, str | os.PathLike) or not (folder := RunFolder(parent)).holds_run:
        return False
    return folder.read_config().algorithm.is_offline


def _path_of(algorithm: type) -> str:
    if "<locals>" in algorithm.__qualname__:
        raise InputError(
            f"Define {algorithm.__name__} at the top of a module, so a run can name it."
        )
    if algorithm.__module__ == "__main__":
        logging.getLogger("tfrl").warning(
            f"{algorithm.__name__} is defined in this script, so only this script can resume or "
            "load the run. Its export works anywhere."
        )
    return f"{algorithm.__module__}:{algorithm.__qualname__}"


def _run_name(source: ConfigSource, config: Config) -> str:
    env = re.sub(r"-v\d+$", "", re.split(r"[:/]", config.env.id)[-1])
    if found := re.search(r"(\w+?)(_v\d+)?(\.py)?:parallel_env$", config.env.id):
        env = found[1]
    if config.env.id == NO_ENV:
        env = Path(str(config.data.path)).stem
    algorithm = config.algorithm.name.rpartition(":")[2]
    is_file = isinstance(source, str | os.PathLike)
    name = Path(str(source)).stem if is_file else f"{env}-{algorithm}"
    return re.sub(r"[^\w.-]+", "-", name.lower()).strip("-")
