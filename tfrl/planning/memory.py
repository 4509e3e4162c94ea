"""How much memory a run would take, and whether the machine has it."""

import contextlib
import itertools
import math
import resource
from pathlib import Path

import psutil

from tfrl.config.inputs import encoder_for, scaled_shape
from tfrl.config.rules import AlgorithmSettings, Task
from tfrl.errors import InputError


def check_memory(settings: AlgorithmSettings, task: Task) -> None:
    envs = task.env.count * (1 if task.run.cluster else settings.actor_count or 1)
    held = settings.steps_held(task) | {
        "A rollout of all envs (env.count x algorithm.rollout_steps)": envs * settings.rollout_steps
    }
    needs = {holder: steps * task.spaces.step_bytes for holder, steps in held.items()}
    network, spaces = task.network, task.spaces
    plain = [x for x in spaces.observations if encoder_for(x.key, network.encoder) == "mlp"]
    width = 0 if network.torso else sum(math.prod(scaled_shape(x, network)) for x in plain)
    sizes = [width, *network.hidden, sum(spaces.discrete_parts) + spaces.continuous_size]
    weights = sum(a * b for a, b in itertools.pairwise(sizes))
    if network.memory != "none":
        weights += 4 * network.memory_size**2
    title = f"A network from {sizes[0]:,} inputs to {sizes[-1]:,} outputs"
    needs[f"{title} (network.hidden and memory_size)"] = 16 * weights  # with Adam's slots

    largest, have = max(needs, key=needs.__getitem__), _machine_memory()
    if sum(needs.values()) > have:
        raise InputError(
            f"{largest} would need {needs[largest] / 2**30:,.1f} GB of memory, and this machine "
            f"has {have / 2**30:,.1f} GB. Make it smaller."
        )


def _machine_memory() -> int:
    """Physical memory, or the limit of a container or of `ulimit -v` if that is lower."""
    limits = [psutil.virtual_memory().total]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap)
    for file in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits)
