"""Opening the envs that a run trains on, and the collector that suits them."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfrl.data.exploration import Explorer
from tfrl.data.graph_collector import GraphCollector
from tfrl.data.host_collector import HostCollector
from tfrl.data.rollout import Rollout
from tfrl.envs.graph.batched import BatchedGraphEnv
from tfrl.envs.graph.lookup import graph_form
from tfrl.envs.steps import EnvGroup
from tfrl.envs.vector.host import HostEnv
from tfrl.envs.vector.native import NativeGroup
from tfrl.envs.vector.pinned import PinnedGroup
from tfrl.envs.vector.subprocesses import SubprocessGroup
from tfrl.envs.vector.sync import GroupSpec, SyncGroup
from tfrl.graphs import graph_function
from tfrl.planning.plan import Plan
from tfrl.seeds import derive_seed

Collector = HostCollector | GraphCollector


def open_collector(plan: Plan, explorer: Explorer, start: int, actor: int = 0) -> Collector:
    env = open_envs(plan, start, actor)
    try:
        if isinstance(env, HostEnv):
            return HostCollector(explorer, env)
        return GraphCollector(explorer, env)
    except BaseException:
        env.close()
        raise


def as_arrays(collector: Collector, jit: bool) -> Callable[[], Rollout]:
    """A function that collects a rollout of NumPy arrays."""
    if isinstance(collector, HostCollector):
        return collector.collect
    collect = graph_function(collector.collect, jit=jit)
    return lambda: tf.nest.map_structure(np.asarray, collect())


def open_envs(plan: Plan, start: int, actor: int = 0) -> HostEnv | BatchedGraphEnv:
    """`start` is the step that training continues from, so that restarted episodes are new ones."""
    settings, facts = plan.config.env, plan.facts
    if settings.backend == "graph":
        with plan.factory() as real:
            return BatchedGraphEnv(graph_form(real), settings, facts)
    # Actors' threads would undo each other's swaps.
    swaps = facts.uses_global_generators and not plan.config.algorithm.actor_count
    first = actor * settings.count
    seed = plan.config.run.seed
    seeds = [derive_seed(seed, "envs", start, first + row) for row in range(settings.count)]
    spec = GroupSpec(
        settings.id,
        facts.spaces,
        seeds,
        facts.replay_steps(settings),
        first,
        own_global_generators=swaps,
    )
    return HostEnv(_open_group(plan, spec), plan.rows, settings.delay_rewards)


def _open_group(plan: Plan, spec: GroupSpec) -> EnvGroup:
    factory, backend = plan.factory, plan.config.env.backend
    if backend == "native":
        return NativeGroup(factory.vector_form(len(spec.seeds)), spec)
    if backend == "subprocess":
        return SubprocessGroup(factory, spec, plan.config.env.workers)
    if plan.spare_env is not None:
        spare, plan.spare_env = plan.spare_env, None
        return SyncGroup([spare], spec)
    if plan.facts.needs_own_thread and plan.config.algorithm.actor_count:
        return PinnedGroup(lambda: SyncGroup.make(factory, spec))
    return SyncGroup.make(factory, spec)
