"""The public functions. Each imports what it needs late, so that errors come before TensorFlow."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrl.config.loading import ConfigSource, laid_over
from tfrl.console import show_messages
from tfrl.errors import InputError, import_extra, nearest
from tfrl.runtime import start_tensorflow

if TYPE_CHECKING:
    import gymnasium as gym

    from tfrl.envs.factory import EnvCallable
    from tfrl.evaluation.scoring import Evaluation
    from tfrl.experiments.comparison import Group
    from tfrl.experiments.tuning import Tuning
    from tfrl.inference.policy import Policy
    from tfrl.runs.folder import Run
    from tfrl.training.progress import Callback

PathLike = str | os.PathLike[str]


def train(
    config: ConfigSource = None,
    *,
    algo: str | type | None = None,
    env: "str | EnvCallable | None" = None,
    eval_env: "str | EnvCallable | None" = None,
    data: PathLike | None = None,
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
    from tfrl.training import launch
    from tfrl.training.request import make_request

    request = make_request(config, algo, env, eval_env, steps, overrides, seed, data)
    seed = request.config.run.seed
    return launch.start(
        request,
        Path(out or Path("runs") / (f"{request.name}-seed{seed}" if seed else request.name)),
        _checked(callbacks),
        number_if_taken=out is None and not resume,
        or_resume=resume,
    )


def resume(
    path: PathLike,
    env: "EnvCallable | None" = None,
    callbacks: Sequence["Callback"] = (),
    *,
    eval_env: "EnvCallable | None" = None,
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> "Run":
    """Continue from a run's last checkpoint. The envs give again callables that it cannot hold."""
    from tfrl.envs.factory import UNNAMED, Callables
    from tfrl.runs.folder import RunFolder
    from tfrl.training import launch
    from tfrl.training.request import given, named_env

    show_messages()
    (env_id, make), (eval_id, eval_make) = named_env(env), named_env(eval_env, "eval_env")
    ids = {key: x for key, x in (("env.id", env_id), ("eval_env.id", eval_id)) if x != UNNAMED}
    changes = laid_over(given({"run.steps": steps} | ids), overrides or {})
    folder = RunFolder.existing(path)
    return launch.resume(folder, changes, Callables(make, eval_make), _checked(callbacks))


def tune(
    config: ConfigSource = None,
    *,
    trials: int,
    algo: str | type | None = None,
    env: "str | EnvCallable | None" = None,
    eval_env: "str | EnvCallable | None" = None,
    data: PathLike | None = None,
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int = 1,
    space: PathLike | Mapping[str, Any] | None = None,
    out: PathLike | None = None,
) -> "Tuning":
    """Search for better settings than a config's, and write the best to `best.yaml`.

    The same call continues a search, up to `trials` in all.
    """
    from tfrl.training.request import make_request

    _check_at_least(trials=(trials, 1), jobs=(jobs, 1))
    request = make_request(config, algo, env, eval_env, steps, overrides, data=data)
    import_extra("optuna", "tune", "tfrl tune")
    from tfrl.experiments import tuning

    folder = Path(out or Path("runs") / f"{request.name}-tune").expanduser()
    return tuning.tune(request.config, request.callables, space, int(trials), int(jobs), folder)


def compare(
    runs: PathLike | Iterable[PathLike],
    *,
    episodes: int = 100,
    env: "str | EnvCallable | None" = None,
    overrides: Mapping[str, Any] | None = None,
    plot: PathLike | None = None,
) -> "list[Group]":
    """Score runs on fresh episodes, grouped over seeds. A folder of seeds stands for its runs."""
    from tfrl.experiments import comparison, curves
    from tfrl.runs.folder import RunFolder

    show_messages()
    _check_at_least(episodes=(episodes, 1))
    folders = list(map(RunFolder, [runs] if isinstance(runs, str | os.PathLike) else runs))
    if not folders:
        raise InputError("There are no runs to compare.")
    if plot:
        curves.check_plot_path(Path(plot))
    groups = comparison.compare(folders, int(episodes), env, overrides)
    if plot:
        curves.plot({group.name: list(map(RunFolder, group.runs)) for group in groups}, Path(plot))
    return groups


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

    Episode i starts from `reset(seed=seed + i)`. `env` defaults to the run's evaluation env.
    """
    from tfrl.evaluation.standalone import evaluate_on
    from tfrl.evaluation.video import check_video_path

    show_messages()
    _check_at_least(episodes=(episodes, 1), seed=(seed, 0), max_steps=(max_steps, 1))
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


def record(
    policy: "Policy | PathLike | Callable[[Any], Any]",
    to: PathLike,
    *,
    env: "str | EnvCallable | gym.Env | None" = None,
    episodes: int = 100,
    seed: int = 0,
    stochastic: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> "Evaluation":
    """Play as `evaluate` does, and write the episodes as a table or a Minari dataset.

    A function may also be named, as `module:function`.
    """
    from tfrl.evaluation.recording import Recording
    from tfrl.evaluation.standalone import evaluate_on
    from tfrl.imports import import_callable

    show_messages()
    _check_at_least(episodes=(episodes, 1), seed=(seed, 0))
    recording = Recording(Path(to).expanduser())
    if isinstance(policy, str | os.PathLike):
        is_code = ":" in str(policy) and not Path(policy).exists()
        policy = import_callable(str(policy)) if is_code else load(policy)
    result = evaluate_on(
        policy,
        env,
        overrides or {},
        episodes=int(episodes),
        seed=int(seed),
        stochastic=stochastic,
        recording=recording,
    )
    recording.write()
    return result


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
    formats = ("savedmodel", "litert", "onnx")
    if format.lower() not in formats:
        raise InputError(f"Unknown format '{format}'. {nearest(format, formats)}")
    folder = RunFolder.existing(path)
    saved = folder.checkpoints.load(checkpoint)
    start_tensorflow()
    from tfrl.inference.saved_model import export_checkpoint

    target = Path(to).expanduser() if to else Path("saved_models") / folder.path.resolve().name
    return export_checkpoint(saved, target, format=format.lower(), force=force)


def _check_at_least(**limits: tuple[int | None, int]) -> None:
    for name, (value, least) in limits.items():
        if value is not None and value < least:
            raise InputError(f"{name} is {value}; expected {least} or more.")


def _checked(callbacks: Any) -> list["Callback"]:
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise InputError("callbacks should be a list of functions that each take a Progress.")
    return list(callbacks)
