"""Putting a run together from its plan, afresh or from a checkpoint, and taking it apart."""

import contextlib
import logging
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfrl.algorithms.sac import SoftActorCritic
from tfrl.errors import InputError, RunError
from tfrl.inference.restoring import from_network
from tfrl.learning.learner import Learner
from tfrl.planning.plan import Plan
from tfrl.runs.display import Display
from tfrl.runs.folder import RunFolder
from tfrl.runs.progress import Callback
from tfrl.runs.space_json import spaces_from_json
from tfrl.runs.summary_writer import SummaryWriter
from tfrl.seeds import derive_seed
from tfrl.trainers.devices import device_names
from tfrl.trainers.off_policy import OffPolicyTrainer
from tfrl.trainers.on_policy import OnPolicyTrainer
from tfrl.trainers.queued import QueuedTrainer
from tfrl.trainers.shared import SharedNetworkTrainer
from tfrl.trainers.trainer import Trainer, make_learner
from tfrl.training.checkpointer import Checkpointer, LoopState
from tfrl.training.evaluator import Evaluator
from tfrl.training.loop import Loop
from tfrl.training.signals import Stopped, StopRequest
from tfrl.types import State
from tfrl.variables import assign_all

log = logging.getLogger("tfrl")


def run_training(
    plan: Plan,
    folder: RunFolder,
    checkpoint: State | None,
    callbacks: Sequence[Callback],
    stop: StopRequest,
) -> dict[str, Any]:
    config = plan.config
    standing = LoopState(**checkpoint["standing"]) if checkpoint else LoopState()
    with contextlib.ExitStack() as stack:

        def closing(resource: Any) -> Any:
            return stack.enter_context(contextlib.closing(resource))

        with tf.device(device_names(config)[0]):
            learner = _prepare_learner(plan, checkpoint)
            trainer = closing(_make_trainer(plan, learner, standing.steps))
            if checkpoint and not trainer.restore(checkpoint["trainer"]) and standing.steps:
                log.warning(
                    "The learner resumes exactly, but the envs cannot be brought back to where "
                    "they were, so their episodes start again."
                )
                standing.exact_resume = False
            records = Checkpointer(plan, folder, learner, standing)
            evaluator = None
            if config.run.eval_episodes:
                policy = from_network(learner.policy, records.header())
                evaluator = closing(Evaluator(plan, policy, stop.check))

            folder.write_config(config)
            board = closing(
                SummaryWriter(folder.tensorboard, checkpoint["tensorboard"] if checkpoint else {})
            )
            if not checkpoint or checkpoint["config"] != config.model_dump():
                board.config(config, standing.steps)
            display = closing(Display(standing.steps, config.run.steps))
            loop = Loop(
                config,
                learner,
                trainer,
                evaluator,
                records,
                board,
                display,
                standing,
                stop,
                callbacks,
            )
            with _explained(folder, standing, stop):
                if not checkpoint:
                    loop.save()
                return loop.run()


@contextlib.contextmanager
def _explained(folder: RunFolder, standing: LoopState, stop: StopRequest) -> Iterator[None]:
    """Whatever ends the loop early, say where the run stands."""
    try:
        yield
    except Stopped:
        command = f"tfrl resume {shlex.quote(str(folder.path))}"
        log.warning(f"Stopped at step {standing.steps:,}, and saved. To go on:\n  {command}")
        raise stop.as_exit() from None
    except RunError as error:
        place = f"The run stopped at step {standing.steps:,}. Its last checkpoint is good."
        raise type(error)(f"{error}\n{place}") from error.__cause__


def _prepare_learner(plan: Plan, checkpoint: State | None) -> Learner | SoftActorCritic:
    # Users' encoders draw their first weights from Keras's global generator too.
    keras.utils.set_random_seed(derive_seed(plan.config.run.seed, "weights"))
    learner = make_learner(plan.config, plan.facts.spaces)
    if checkpoint:
        if difference := spaces_from_json(checkpoint["spaces"]).difference(plan.facts.spaces):
            raise InputError(f"The env has changed since this run was saved: {difference}.")
        assign_all(learner.state(), checkpoint["learner"])
    elif plan.parent:
        # A parent of another algorithm may have no critic, or no reward normaliser.
        theirs = plan.parent["learner"]["networks"]
        present = {name for name, part in theirs.items() if tf.nest.flatten(part)}
        assign_all({k: v for k, v in learner.networks().items() if k in present}, theirs)
    return learner


def _make_trainer(plan: Plan, learner: Learner | SoftActorCritic, start: int) -> Trainer:
    if isinstance(learner, SoftActorCritic):
        return OffPolicyTrainer(plan, learner, start)
    if plan.config.algorithm.name == "a3c":
        return SharedNetworkTrainer(plan, learner, start)
    if plan.config.algorithm.name == "impala":
        return QueuedTrainer(plan, learner, start)
    return OnPolicyTrainer(plan, learner, start)
