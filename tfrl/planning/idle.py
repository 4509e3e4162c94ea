"""Finding the settings that a user gave, and that can have no effect on their run."""

from collections.abc import Iterator

from tfrl.config import heuristics, inputs
from tfrl.config.loading import dotted, load_config
from tfrl.config.rules import Task
from tfrl.config.sections import NO_ENV
from tfrl.planning.defaults import given_keys, resolve, task_of
from tfrl.planning.plan import Plan


def idle_notices(plan: Plan) -> Iterator[str]:
    """A key at its default draws none, since a run's `config.yaml` gives every key."""
    settings, task = plan.config.algorithm, task_of(plan.config, plan.facts)
    reasons = _idle_keys(task, bool(settings.actor_count)) | settings.idle_keys(task)
    if (limit := plan.eval_facts.time_limit) and task.run.eval_max_steps > limit:
        reasons["run.eval_max_steps"] = f"the env ends its episodes after {limit:,} steps"
    if plan.parent and "initial_temperature" in plan.parent["config"]["algorithm"]:
        reasons["algorithm.initial_temperature"] = "run.init_from has the temperature"
    if plan.config.eval_env.is_given and not task.run.eval_episodes:
        yield "eval_env has no effect on training: run.eval_episodes is 0."
    if idle := sorted(reasons.keys() & given_keys(plan.request).keys()):
        values = dotted(plan.config.model_dump())
        rest = load_config(plan.config, dict.fromkeys(idle, "auto"))
        defaults = dotted(resolve(rest, plan.factory, plan.facts).model_dump())
        defaults["run.eval_max_steps"] = plan.eval_facts.time_limit or rest.run.eval_max_steps
        yield from (f"{x} has no effect: {reasons[x]}." for x in idle if values[x] != defaults[x])


def _idle_keys(task: Task, has_actors: bool) -> dict[str, str]:
    env, network, run = task.env, task.network, task.run
    no_workers, backend = env.backend != "subprocess", f"env.backend is {env.backend}"
    normalizing = network.model_copy(
        update={"normalize_observations": True, "normalize_images": False}
    )
    rules = [
        ("env.workers env.step_timeout", no_workers, backend),
        ("env.max_restarts", no_workers and not run.cluster, backend),
        ("env.resume_replay_steps", env.backend == "graph", backend),
        ("env.resume_replay_steps", has_actors, "the envs of actors start afresh on a resume"),
        ("network.activation network.layer_norm", not network.hidden, "network.hidden is empty"),
        ("network.memory_size", network.memory == "none", "network.memory is none"),
        ("network.sigma_init", not network.noisy, "network.noisy is false"),
        (
            "network.log_std_init network.squash_mean",
            not task.spaces.continuous_size,
            "no action is continuous",
        ),
        ("network.sigma_init network.log_std_init", run.init_from, "run.init_from has the weights"),
        (
            "network.normalize_observations",
            not any(inputs.is_normalized(leaf, normalizing) for leaf in task.spaces.observations),
            "the observation has only images and choices",
        ),
        (
            "network.normalize_images",
            not heuristics.has_images(task),
            "no image gets an encoder or a torso",
        ),
        ("run.eval_every", not run.is_scored, "run.eval_episodes is 0"),
        ("run.eval_seed run.eval_max_steps", not run.eval_episodes, "run.eval_episodes is 0"),
        ("env.count env.backend", env.id == NO_ENV, "there is no env"),
    ]
    return {key: reason for keys, is_idle, reason in rules if is_idle for key in keys.split()}
