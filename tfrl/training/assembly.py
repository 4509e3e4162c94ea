"""Putting a run together from its plan, afresh or from a checkpoint, and taking it apart."""

import contextlib
import functools
import logging
import pkgutil
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfrl.blame import blamed_on, is_built_in
from tfrl.config.sections import NO_ENV
from tfrl.errors import InputError, RunError
from tfrl.inference import names
from tfrl.inference.restoring import from_agent
from tfrl.inference.signatures import make_signature
from tfrl.learning.agent import Agent, make_policy
from tfrl.metrics import HostMetrics
from tfrl.planning.plan import Plan
from tfrl.runs.folder import RunFolder
from tfrl.runs.logs import Logs
from tfrl.runs.migration import named_state
from tfrl.runs.space_json import spaces_from_json
from tfrl.seeds import GLOBAL_GENERATORS, derive_seed, restored_global_generators
from tfrl.training.checkpointer import Checkpointer
from tfrl.training.controls import Controls
from tfrl.training.diagnosis import Diagnosis
from tfrl.training.display import Display
from tfrl.training.evaluator import Evaluator
from tfrl.training.fine_tuning import inheriting_agent
from tfrl.training.loop import Loop
from tfrl.training.loop_state import LoopState
from tfrl.training.progress import Callback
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
    state = LoopState(**checkpoint["loop"]) if checkpoint else LoopState()
    with contextlib.ExitStack() as stack:
        stack.enter_context(restored_global_generators())

        def closing(resource: Any) -> Any:
            return stack.enter_context(contextlib.closing(resource))

        with tf.device(config.run.device_names[0]):
            with GLOBAL_GENERATORS:
                agent = _prepare_agent(plan, checkpoint)
            metrics, make_trainer = HostMetrics(), pkgutil.resolve_name(config.algorithm.trainer)
            trainer = make_trainer(plan, agent, metrics, state.steps)
            source = closing(trainer.source)
            if checkpoint and not source.restore(checkpoint["trainer"]) and state.steps:
                log.warning(
                    "The learner resumes exactly, but the envs cannot be brought back to where "
                    "they were, so their episodes start again."
                )
                state.exact_resume = False
            trainer.prepare()
            checkpointer = Checkpointer(plan, folder, agent, state)
            live_policy = functools.cache(lambda: from_agent(agent, checkpointer.header()))
            evaluator = None
            if config.run.eval_episodes:
                evaluator = closing(Evaluator(plan, live_policy(), stop.check))
            folder.write_config(config)
            logs = closing(Logs(config, folder, checkpoint, state.key))
            loop = Loop(
                config=config,
                agent=agent,
                trainer=trainer,
                metrics=metrics,
                evaluator=evaluator,
                held_out_loss=trainer.held_out_loss if config.run.holds_out else None,
                checkpointer=checkpointer,
                logs=logs,
                diagnosis=Diagnosis(plan, agent, state),
                controls=Controls(live_policy, logs, source, config.env.backend),
                display=closing(Display(state.steps, config.run.steps)),
                state=state,
                stop=stop,
                callbacks=callbacks,
            )
            with _explained(folder, loop):
                if not checkpoint:
                    loop.save()
                return loop.run()


@contextlib.contextmanager
def _explained(folder: RunFolder, loop: Loop) -> Iterator[None]:
    """Whatever ends the loop early, say where the run stands."""
    state = loop.state
    try:
        yield
    except Stopped:
        command = f"tfrl resume {shlex.quote(str(folder.path))}"
        log.warning(f"Stopped at step {state.steps:,}, and saved. To continue:\n  {command}")
        raise loop.stop.as_exit() from None
    except tf.errors.InvalidArgumentError as error:
        raise RunError(
            f"TensorFlow cannot run the update: {' '.join(error.message.split())[:600]}\n"
            "If it has an op that XLA cannot compile, resume with --set run.jit=false."
        ) from error
    except RunError as error:
        if not folder.is_held:
            raise
        place = f"The run stopped at step {state.steps:,}. Its last checkpoint is good."
        with contextlib.suppress(InputError, RunError, OSError):  # the disk may be the cause
            if model := loop.checkpointer.export_best():
                best = loop.checkpointer.best_return
                scored = "" if best is None else f", which scored {best:,.4g},"
                place += f" Its best policy{scored} is exported to {model}."
        raise type(error)(f"{error}\n{place}") from error.__cause__


def _prepare_agent(plan: Plan, checkpoint: State | None) -> Agent:
    config, spaces = plan.config, plan.facts.spaces
    saved = spaces_from_json(checkpoint["spaces"]) if checkpoint else spaces
    agents = saved.rows != spaces.rows and f"it had {saved.rows} agents, and has {spaces.rows}"
    if difference := saved.difference(spaces) or agents:
        what = "data have" if config.env.id == NO_ENV else "env has"
        raise InputError(f"The {what} changed since this run was saved: {difference}.")
    # Users' layers draw their first weights from Keras's global generator too.
    keras.utils.set_random_seed(derive_seed(config.run.seed, "weights"))
    policy = make_policy(config, spaces)
    for layer in () if checkpoint else policy.user_layers():
        layer.check_losses()
    if policy.user_layers() or not is_built_in(policy.head):
        make_signature(policy, names.SAMPLE)  # they must take a batch of any size
    if config.algorithm.reads_behaviour_log_prob:
        with blamed_on(f"The on-policy algorithm '{config.algorithm.name}'"):
            policy.head.distribution(tf.zeros([1, policy.output_size]), None)

    if plan.parent:
        return inheriting_agent(config, policy, plan.parent)
    agent = Agent(config, spaces, policy)
    if checkpoint:
        state = agent.state()
        assign_all(state, named_state(checkpoint, state))
    return agent
