"""Starting and resuming runs: the folder, its lock, and the checks that come before training."""

import contextlib
import gc
import logging
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfrl.config.arguments import with_lists
from tfrl.config.fields import Mark
from tfrl.config.loading import dotted, load_config
from tfrl.config.settings import Config
from tfrl.envs.factory import Callables
from tfrl.errors import InputError
from tfrl.inference.versions import newest_version
from tfrl.planning.defaults import given_keys
from tfrl.planning.plan import Plan, make_plan
from tfrl.planning.report import announce
from tfrl.runs.folder import Run, RunFolder
from tfrl.runtime import paused_garbage_collection
from tfrl.trainers import devices
from tfrl.training.loop_state import LoopState
from tfrl.training.progress import Callback
from tfrl.training.request import Request
from tfrl.training.signals import deferred_signals
from tfrl.types import State

log = logging.getLogger("tfrl")

Callbacks = Sequence[Callback]


def start(
    request: Request, out: Path, callbacks: Callbacks, *, number_if_taken: bool, or_resume: bool
) -> Run:
    folder = RunFolder(out)
    if or_resume and folder.holds_run:
        check_same(request, folder)
        return resume(folder, _given_again(request, folder), request.callables, callbacks)
    if not number_if_taken:
        folder.check_free()
    plan = make_plan(request.config, request.callables, has_callbacks=bool(callbacks))
    with contextlib.closing(plan):
        is_new = number_if_taken or not folder.path.exists()
        folder = RunFolder.unused(folder.path) if number_if_taken else folder
        with folder.locked():
            folder.check_free()
            # Written before TensorFlow loads, so that a run stopped during start-up can resume.
            undecided = {"run.device", "run.jit"} - given_keys(plan.config).keys()
            folder.write_config(plan.config, auto=undecided)
            try:
                return _train(plan, folder, None, callbacks, fall_back=False)
            except Exception:
                folder.discard_if_unsaved(remove_folder=is_new)
                raise


def resume(
    folder: RunFolder, overrides: Mapping[str, Any], callables: Callables, callbacks: Callbacks
) -> Run:
    with folder.locked():
        stored, summary = folder.read_config(), folder.read_summary()
        if not folder.has_whole_config:
            folder.write_config(stored)
        config = load_config(stored, overrides)
        changed = _changed_keys(stored, config, overrides)
        is_done = summary.get("finished") and newest_version(folder.saved_model)
        if is_done and summary["steps"] >= config.run.steps:
            log.info(f"{folder.path} has finished its {stored.run.steps:,} steps.")
            if changed:
                log.warning(f"So {min(changed)} is left as it was. To continue, raise --steps.")
            return Run(folder.path, summary)
        checkpoint = folder.checkpoints.last()
        if checkpoint:
            _refuse_changes(config, load_config(checkpoint["config"]), folder)
            if "run.steps" in changed and config.run.steps < checkpoint["steps"]:
                raise InputError(
                    f"{folder.path} is at step {checkpoint['steps']:,}, past a total of "
                    f"{config.run.steps:,}. To end it where it is, give that step."
                )
            limit = LoopState(**checkpoint["loop"]).limit_reached(config.run)
            if is_done and limit:
                log.warning(
                    f"{folder.path} has reached its run.{limit}. To continue, change that with "
                    "tfrl resume --set."
                )
                return Run(folder.path, summary)
        elif summary.get("steps") or folder.checkpoints.best():
            raise InputError(
                f"{folder.path} has trained, but its step checkpoints are gone. "
                "Start a new run from its best policy with run.init_from."
            )
        with contextlib.closing(make_plan(config, callables, resuming=bool(checkpoint))) as plan:
            fall_back = checkpoint is not None and "run.device" not in overrides
            return _train(plan, folder, checkpoint, callbacks, fall_back=fall_back)


def check_same(request: Request, folder: RunFolder) -> None:
    """Refuse a run that differs in a key that the user chose. Defaults may have moved since."""
    found = dotted(folder.read_config().model_dump())
    with folder.locked():  # another process may hold an env of which there can be only one
        plan = make_plan(request.config, request.callables, resuming=True)
        plan.close()
    asked = dotted(plan.config.model_dump())
    for key in ("algorithm.name", *sorted(request.chosen)):
        if found.get(key) not in (asked[key], with_lists(asked[key])):
            advice = "Choose another --out"
            if key in plan.config.keys_marked(Mark.CHANGEABLE, Mark.INCIDENTAL) - {"env.id"}:
                flag = "--steps" if key == "run.steps" else "--set"
                advice = f"Use tfrl resume {flag} on that run"
            raise InputError(
                f"{folder.path} holds a run with another config: {key} is {found.get(key)} there "
                f"and {asked[key]} here. {advice}."
            )


def _given_again(request: Request, folder: RunFolder) -> dict[str, Any]:
    """The request's arguments, which hold any values that the run could not store."""
    asked, found = dotted(request.config.model_dump()), dotted(folder.read_config().model_dump())
    keys = "env.kwargs", "env.wrappers", "eval_env.kwargs", "eval_env.wrappers"
    return {key: asked[key] for key in keys if asked[key] == found[key]}


def _changed_keys(stored: Config, config: Config, overrides: Mapping[str, Any]) -> set[str]:
    """Refuse to set what a run cannot change. Arguments that it could not store are given again."""
    before, after = dotted(stored.model_dump()), dotted(config.model_dump())
    for key in sorted(overrides.keys() - config.keys_marked(Mark.CHANGEABLE, Mark.INCIDENTAL)):
        whole = ".".join(key.split(".")[:2])
        if not whole.endswith((".kwargs", ".wrappers")) or before[whole] != after[whole]:
            raise InputError(
                f"'{key}' cannot change in mid-run. Start a new run with run.init_from."
            )
    return {key for key in after if after[key] != before.get(key)}


def _refuse_changes(config: Config, saved: Config, folder: RunFolder) -> None:
    """`config.yaml` may have been edited, and some edits would misread the checkpoint."""
    now, before = dotted(config.model_dump()), dotted(saved.model_dump())
    shaping = config.keys_marked(Mark.SHAPING) | {"algorithm.name"}
    for key, value in now.items():
        if (key in shaping or key.startswith("network.")) and value != before.get(key):
            raise InputError(
                f"{key} is {value} in {folder.config_file}, but the run was saved with "
                f"{before.get(key)}. Change it back, or start a new run with run.init_from."
            )


def _train(
    plan: Plan, folder: RunFolder, checkpoint: State | None, callbacks: Callbacks, fall_back: bool
) -> Run:
    if "tensorflow" in sys.modules:
        gc.collect()  # an earlier run's graphs hold much memory in few objects, so Python waits
    devices.start_for(plan.config, plan.facts.spaces)
    config = plan.config = devices.place(plan.config, plan.facts.spaces, fall_back=fall_back)
    since = f" from step {checkpoint['steps']:,}" if checkpoint else ""
    log.info(
        f"Training {config.algorithm.name} on {config.subject}{since} to {config.run.steps:,} "
        f"steps, in {folder.path}"
    )
    announce(plan)
    with deferred_signals() as stop, devices.determinism(config.run.deterministic):
        with paused_garbage_collection():
            from tfrl.training.assembly import run_training

        return Run(folder.path, run_training(plan, folder, checkpoint, callbacks, stop))
