"""The public functions. Each imports what it needs late, so that errors come before TensorFlow."""

import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrl.config.loading import ConfigSource, load_config
from tfrl.config.presets import preset_for
from tfrl.config.settings import Config
from tfrl.console import show_messages
from tfrl.errors import InputError, nearest
from tfrl.runtime import start_tensorflow

if TYPE_CHECKING:
    import gymnasium as gym

    from tfrl.envs.factory import EnvCallable
    from tfrl.evaluation.scoring import Evaluation
    from tfrl.inference.policy import Policy
    from tfrl.runs.folder import Run
    from tfrl.runs.progress import Callback

PathLike = str | os.PathLike[str]


def train(
    config: ConfigSource = None,
    *,
    algo: str | type | None = None,
    env: "str | EnvCallable | None" = None,
    steps: int | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    overrides: Mapping[str, Any] | None = None,
    callbacks: Sequence["Callback"] = (),
) -> "Run":
    """Train from a preset's name, a YAML file, a dict or a `Config`, and export the best policy.

    `overrides` maps dotted keys to values, as `--set` does. Each callback is given a `Progress`
    at every log, and stops the run by returning False.
    """
    show_messages()
    env_id, make = _named(env)
    if isinstance(algo, type):
        algo = _path_of(algo)
    if config is None and isinstance(algo, str) and env_id:
        config = preset_for(env_id, algo)
    flags = {"algorithm.name": algo, "env.id": env_id, "run.steps": steps, "run.seed": seed}
    request = load_config(config, _given(flags) | dict(overrides or {}))

    from tfrl.training import launch

    path = Path(out or Path("runs") / _run_name(None if algo or env else config, request))
    number_if_taken = out is None and not resume
    return launch.start(
        request, make, path, _checked(callbacks), number_if_taken=number_if_taken, or_resume=resume
    )


def resume(
    path: PathLike,
    env: "EnvCallable | None" = None,
    callbacks: Sequence["Callback"] = (),
    *,
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> "Run":
    """Go on from a run's last checkpoint. `env` gives again a callable that could not be stored."""
    from tfrl.runs.folder import RunFolder
    from tfrl.training import launch

    show_messages()
    env_id, make = _named(env)
    flags = _given({"run.steps": steps, "env.id": None if make else env_id})
    folder = RunFolder.existing(path)
    return launch.resume(folder, flags | dict(overrides or {}), make, _checked(callbacks))


def load(path: PathLike, *, checkpoint: str = "best") -> "Policy":
    """The policy of a run, of one exported version, or of the newest in a folder of versions."""
    from tfrl.inference import names, versions
    from tfrl.runs.folder import RunFolder

    folder = RunFolder(path)
    saved = folder.checkpoints.load(checkpoint) if folder.holds_run else None
    is_version = (folder.path / names.MODEL_FILE).is_file()
    version = folder.path if is_version else versions.newest_version(folder.path)
    if not saved and not version:
        raise InputError(f"There is no run or exported model at {folder.path}.")
    if not saved and checkpoint != "best":
        raise InputError(f"{folder.path} is an export, and has no checkpoints to choose from.")
    start_tensorflow()
    from tfrl.inference import restoring

    if saved:
        return restoring.from_checkpoint(saved)
    return restoring.from_export(version or folder.path)


def evaluate(
    policy: "Policy | PathLike | Callable[[Any], Any]",
    env: "str | EnvCallable | gym.Env | None" = None,
    episodes: int = 10,
    *,
    seed: int = 0,
    stochastic: bool = False,
    max_steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    video: PathLike | None = None,
) -> "Evaluation":
    """Score a policy, a run or export by its path, or a function from observation to action.

    Episode i starts from `reset(seed=seed + i)`. `env` defaults to the one the policy trained on.
    """
    from tfrl.evaluation.standalone import evaluate_on
    from tfrl.evaluation.video import check_video_path

    show_messages()
    limits = (("episodes", episodes, 1), ("seed", seed, 0), ("max_steps", max_steps, 1))
    for name, value, least in limits:
        if value is not None and value < least:
            raise InputError(f"{name} is {value}; expected {least} or more.")
    if video:
        check_video_path(Path(video))
    return evaluate_on(
        load(policy) if isinstance(policy, str | os.PathLike) else policy,
        env,
        overrides or {},
        episodes=int(episodes),
        seed=int(seed),
        stochastic=stochastic,
        max_steps=max_steps and int(max_steps),
        video=Path(video) if video else None,
    )


def export(
    path: PathLike,
    to: PathLike | None = None,
    *,
    checkpoint: str = "best",
    format: str = "savedmodel",
    force: bool = False,
) -> Path:
    """Write a run's policy as the next version in `to`, and return that version's folder."""
    from tfrl.runs.folder import RunFolder

    show_messages()
    formats = ("savedmodel", "litert")
    if format.lower() not in formats:
        raise InputError(f"Unknown format '{format}'. {nearest(format, formats)}")
    folder = RunFolder.existing(path)
    saved = folder.checkpoints.load(checkpoint)
    start_tensorflow()
    from tfrl.inference.saved_model import export_checkpoint

    target = Path(to).expanduser() if to else Path("saved_models") / folder.path.resolve().name
    return export_checkpoint(saved, target, litert=format.lower() == "litert", force=force)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _named(env: "str | EnvCallable | None") -> "tuple[str | None, EnvCallable | None]":
    if env is None or isinstance(env, str):
        return env, None
    if not callable(env):
        raise InputError(
            f"env is a {type(env).__name__}; expected an id, or a callable that makes a new env "
            "each time, such as `lambda: MyEnv()`."
        )
    from tfrl.envs.factory import name_of

    return name_of(env), env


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


def _checked(callbacks: Any) -> list["Callback"]:
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise InputError("callbacks should be a list of functions that each take a Progress.")
    return list(callbacks)


def _run_name(source: ConfigSource, config: Config) -> str:
    env = re.sub(r"-v\d+$", "", re.split(r"[:/]", config.env.id)[-1])
    algorithm = config.algorithm.name.rpartition(":")[2]
    is_file = isinstance(source, str | os.PathLike)
    name = Path(str(source)).stem if is_file else f"{env}-{algorithm}"
    name = re.sub(r"[^\w.-]+", "-", name.lower()).strip("-")
    return f"{name}-seed{config.run.seed}" if config.run.seed else name
