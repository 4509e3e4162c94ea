"""Opening the envs that a run trains on."""

from tfrl.envs.graph.batched import BatchedGraphEnv
from tfrl.envs.graph.lookup import graph_form
from tfrl.envs.steps import EnvGroup
from tfrl.envs.vector.host import HostEnv
from tfrl.envs.vector.interface import VectorEnv
from tfrl.envs.vector.native import NativeGroup
from tfrl.envs.vector.pinned import PinnedGroup
from tfrl.envs.vector.subprocesses import SubprocessGroup
from tfrl.envs.vector.sync import GroupSpec, SyncGroup
from tfrl.planning.plan import Plan
from tfrl.seeds import derive_seed


def open_envs(plan: Plan, start: int, actor: int = 0) -> VectorEnv:
    """`start` is the step that training continues from, so that restarted episodes are new ones."""
    settings, facts = plan.config.env, plan.facts
    if settings.backend == "graph":
        with plan.factory() as real:
            return BatchedGraphEnv(graph_form(real), settings, facts)
    first = actor * settings.count
    seed = plan.config.run.seed
    seeds = [derive_seed(seed, "envs", start, first + row) for row in range(settings.count)]
    spec = GroupSpec(settings.id, facts.spaces, seeds, facts.replay_steps(settings), first)
    return HostEnv(_open_group(plan, spec), facts.spaces, settings.count, settings.delay_rewards)


def _open_group(plan: Plan, spec: GroupSpec) -> EnvGroup:
    factory, backend = plan.factory, plan.config.env.backend
    if backend == "native":
        return NativeGroup(factory.vector_form(len(spec.seeds)), spec)
    if backend == "subprocess":
        return SubprocessGroup(factory, spec, plan.config.env.workers)
    if plan.spare_env is not None:
        spare, plan.spare_env = plan.spare_env, None
        return SyncGroup([spare], spec)
    if plan.facts.needs_own_thread:
        return PinnedGroup(lambda: SyncGroup.make(factory, spec))
    return SyncGroup.make(factory, spec)
