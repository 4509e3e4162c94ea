"""Telling the user what tfrl has chosen for a run."""

import json
import logging

import numpy as np

from tfrl.config import inputs
from tfrl.config.factories import path_and_arguments
from tfrl.config.loading import dotted
from tfrl.config.sections import NO_ENV
from tfrl.config.settings import Config
from tfrl.datasets.dataset import UNFINISHED, Dataset
from tfrl.leaves import Leaf, is_under, layout_of
from tfrl.planning.defaults import given_keys, task_of
from tfrl.planning.idle import idle_notices
from tfrl.planning.plan import MACHINE_KEYS, Plan

log = logging.getLogger("tfrl")

_ANNOUNCED_KEYS = (
    "env.count",
    *MACHINE_KEYS,
    "network.encoder",
    "network.shared",
    "network.normalize_observations",
    "algorithm.gamma",
    "algorithm.gae_lambda",
    "algorithm.rollout_steps",
    "algorithm.batch_size",
    "algorithm.updates_per_step",
    "algorithm.n_steps",
    "algorithm.epsilon_steps",
    "algorithm.normalize_rewards",
    "algorithm.clip_rewards",
    "algorithm.target_entropy",
    "optimizer.learning_rate",
    "run.log_every",
    "run.eval_every",
)


def announce(plan: Plan, of_machine: bool = True) -> None:
    if plan.dataset:
        _announce_data(plan.config, plan.dataset)
    values, given = dotted(plan.config.model_dump()), given_keys(plan.request)
    chosen = [key for key in _ANNOUNCED_KEYS if key in values and key not in given]
    chosen = [key for key in chosen if of_machine or key not in MACHINE_KEYS]
    idle = plan.config.algorithm.idle_keys(task_of(plan.config, plan.facts))
    chosen = [key for key in chosen if key not in idle]
    if plan.config.env.id == NO_ENV:
        chosen = [key for key in chosen if not key.startswith("env.")]
    if plan.config.env.backend != "subprocess" and "env.workers" in chosen:
        chosen.remove("env.workers")
    for section in dict.fromkeys(key.partition(".")[0] for key in chosen):
        own = {k.partition(".")[2]: values[k] for k in chosen if k.startswith(section)}
        pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in own.items())
        log.info(f"  auto {section}: {', '.join(pairs)}".replace('"', ""))
    for leaf in plan.facts.spaces.observations:
        log.info(f"  {describe_input(leaf, plan.config)}")
    if source := plan.facts.spaces.mask_source:
        place = "the data" if plan.config.env.id == NO_ENV else f"the env's {source}"
        log.info(f"  action_mask: from {place}")
    if wrappers := plan.eval_facts.wrappers_left_out:
        log.warning(
            f"The export will not hold {', '.join(wrappers)}. Whoever calls it must make the same "
            "changes to observations and actions."
        )
    for notice in idle_notices(plan):
        log.warning(notice)
    if plan.config.run.target is not None:
        key, sign = plan.config.run.metric
        side = "higher" if sign > 0 else "lower"
        log.info(
            f"  The run ends once an evaluation's {key} is {plan.config.run.target:g} or {side}."
        )
    if plan.config.run.deterministic and plan.config.algorithm.actor_count:
        log.warning("run.deterministic fixes the kernels, but not the order in which actors come.")
    if plan.facts.has_graph_form and "env.backend" in chosen:
        log.info("  This env has a graph form: env.backend=graph would be much faster.")


def _announce_data(config: Config, dataset: Dataset) -> None:
    returns, spaces = dataset.returns, dataset.spaces
    log.info(f"  data: {len(returns):,} episodes, {dataset.steps:,} steps")
    figures = returns.mean(), returns.std(), *np.quantile(returns, [0, 0.5, 1])
    log.info(
        "  returns: {:,.4g} +- {:,.4g}; least {:,.4g}, median {:,.4g}, most {:,.4g}".format(
            *figures
        )
    )
    log.info(f"  observations: {spaces.observation_space}\n  actions: {spaces.action_space}")
    unfinished = np.count_nonzero(dataset.status == UNFINISHED)
    if unfinished and "critic" in config.algorithm.supports:
        log.warning(
            f"The last steps of {unfinished:,} episodes are left out, with their rewards, since "
            "they neither terminated nor have a final observation. If a column such as 'done' "
            "marks true ends, name it 'terminated'."
        )
    if config.algorithm.is_offline and not config.run.is_scored:
        log.warning("Nothing will score this policy, so the last is exported. Test it before use.")


def describe_input(leaf: Leaf, config: Config) -> str:
    """How one leaf of the observation reaches the network."""
    encoder = inputs.encoder_for(leaf.key, config.network.encoder)
    if leaf.kind == "discrete":
        scale = "one-hot"
    elif inputs.is_normalized(leaf, config.network):
        scale = "normalised"
    elif leaf.kind == "box" and not leaf.is_float:
        wide = (inputs.integer_range(leaf, config.network)[1] > inputs.WIDEST_SCALED_RANGE).all()
        scale = "as a signed log" if wide else f"scaled from [{leaf.low.min()}, {leaf.high.max()}]"
    else:
        scale = "as it is"
    if encoder.endswith("_cnn"):
        scale += f", laid out {layout_of(leaf.shape)}"
    if config.network.torso:
        torso = path_and_arguments(config.network.torso)[0]
        encoder = torso if encoder == "mlp" else f"{encoder} and then {torso}"
    if any(is_under(leaf.key, key) for key in config.network.critic_only):
        encoder += ", for the critic alone"
    return f"{leaf.name}: {leaf.dtype} {list(leaf.shape)}, {scale}, into {encoder}"
