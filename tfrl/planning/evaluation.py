"""Trying the env that a run is evaluated on, and refusing an evaluation that cannot work."""

import contextlib

from tfrl.config.settings import Config
from tfrl.envs.factory import Callables, EnvFactory
from tfrl.envs.probe import EnvFacts, probe
from tfrl.envs.vector.sync import SyncGroup
from tfrl.errors import InputError, nearest
from tfrl.evaluation.players import random_player
from tfrl.evaluation.scoring import group_spec, score
from tfrl.spaces import Spaces


def evaluation_factory(config: Config, callables: Callables) -> EnvFactory:
    inherited = None if config.eval_env.id else callables.env
    settings = config.evaluation_env
    if settings.backend == "graph":  # evaluation plays the Gymnasium env
        settings = settings.model_copy(update={"backend": "sync"})
    return EnvFactory(settings, callables.eval_env or inherited)


def probe_eval_env(config: Config, factory: EnvFactory, training: EnvFacts) -> EnvFacts:
    try:
        with factory() as env:
            facts = probe(env, factory)
    except InputError as error:
        raise InputError(f"eval_env: {error}") from error
    ours, theirs = (x.spaces.without(config.network.critic_only) for x in (training, facts))
    if difference := ours.difference(theirs) or _difference_in_bounds(ours, theirs):
        raise InputError(f"eval_env must have the spaces of env, but {difference}.")
    return facts


def check_evaluation(config: Config, factory: EnvFactory, facts: EnvFacts) -> None:
    run = config.run
    can_hold_out = run.holds_out and config.algorithm.can_hold_out
    users = {
        "run.video": run.video,
        "run.eval_metric": run.eval_metric != "return",
        "run.patience": run.patience,
        "run.target": run.target is not None,
    }
    for key in filter(users.get, users):
        if not (run.eval_episodes or (can_hold_out and key != "run.video")):
            raise InputError(f"{key} needs evaluations, and run.eval_episodes is 0.")
        if not run.eval_every and key in ("run.patience", "run.target"):
            raise InputError(f"{key} needs evaluations before the end, and run.eval_every is 0.")
    if run.metric.key != "return" and not can_hold_out:
        spec = group_spec(factory.settings.id, facts.spaces, 1, run.eval_max_steps)
        with contextlib.closing(SyncGroup.make(factory, spec)) as group:
            info = score(random_player(facts.spaces), group, range(1)).info
        if run.metric.key not in info:
            raise InputError(
                f"run.eval_metric names '{run.metric.key}', but the last info of a random episode "
                f"has no such number, and every episode must. "
                f"{nearest(run.metric.key, ['return', *info])}"
            )


def _difference_in_bounds(ours: Spaces, theirs: Spaces) -> str | None:
    both = ([*spaces.observations, *spaces.actions] for spaces in (ours, theirs))
    for leaf, other in zip(*both, strict=True):
        if (leaf.low != other.low).any() or (leaf.high != other.high).any():
            return f"the bounds of '{leaf.name}' differ. Give both the same, wide enough for each"
    return None
