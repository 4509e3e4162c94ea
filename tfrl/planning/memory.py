"""How much memory a run would take, and whether the machine has it."""

import contextlib
import itertools
from pathlib import Path

import psutil

from tfrl.config.algorithms import ImpalaSettings, OffPolicySettings, SILCRSettings
from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.spaces import Spaces


def step_bytes(spaces: Spaces) -> int:
    """What one stored step takes: inputs, action, reward and status."""
    inputs = sum(leaf.size * leaf.stored_dtype.itemsize for leaf in spaces.inputs)
    return inputs + 4 * sum(leaf.size for leaf in spaces.actions) + 5


def check_memory(config: Config, spaces: Spaces) -> None:
    settings, step = config.algorithm, step_bytes(spaces)
    rollout = step * settings.rollout_steps
    envs = config.env.count * (1 if config.run.cluster else settings.collectors)
    needs = {"A rollout of all envs (env.count x algorithm.rollout_steps)": rollout * envs}
    if isinstance(settings, ImpalaSettings):
        unrolls = settings.batch_size + settings.queue_size * config.env.count
        needs["The queue (algorithm.batch_size and queue_size)"] = rollout * unrolls
    if isinstance(settings, OffPolicySettings):
        needs["The replay buffer (algorithm.buffer_size)"] = step * settings.buffer_size
        needs["A batch (algorithm.batch_size)"] = 2 * step * settings.batch_size
    if isinstance(settings, SILCRSettings):
        needs["The expert buffer (algorithm.expert_buffer_size)"] = (
            step * settings.expert_buffer_size
        )
    widths = [1, *config.network.hidden]
    weights = sum(a * b for a, b in itertools.pairwise(widths))
    if config.network.memory != "none":
        weights += 4 * config.network.memory_size**2
    needs["The network (network.hidden and memory_size)"] = 16 * weights  # with Adam's slots

    largest, have = max(needs, key=needs.__getitem__), _machine_memory()
    if sum(needs.values()) > have:
        raise InputError(
            f"{largest} would need {needs[largest] / 2**30:,.1f} GB of memory, and this machine "
            f"has {have / 2**30:,.1f} GB. Make it smaller."
        )


def _machine_memory() -> int:
    """Physical memory, or a container's limit if that is lower."""
    limits = [psutil.virtual_memory().total]
    for file in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits)
