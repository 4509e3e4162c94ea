"""How much memory a run would take, and whether the machine has it."""

import itertools
import math

from tfrl.config.inputs import encoder_for, scaled_shape
from tfrl.config.rules import AlgorithmSettings, Task
from tfrl.errors import InputError
from tfrl.runtime import machine_memory

_WORKER_BYTES = 30 * 2**20
_WEIGHTS_FOR_A_PIXEL = {"nature_cnn": 512, "impala_cnn": 128}  # in their dense layers


def check_memory(settings: AlgorithmSettings, task: Task) -> None:
    actors = 1 if task.run.cluster else settings.actor_count or 1
    rollout = actors * task.rows * settings.rollout_steps * task.spaces.step_bytes
    needs = settings.bytes_held(task)
    needs["A rollout of all envs (env.count x algorithm.rollout_steps)"] = rollout
    needs |= _network_needs(task, settings.steps_in_update(task))
    if task.env.backend == "subprocess":
        workers = actors * min(task.env.workers, task.env.count)
        needs[f"{workers:,} workers (env.workers)"] = workers * _WORKER_BYTES

    largest, have = max(needs, key=needs.__getitem__), machine_memory()
    if sum(needs.values()) > have:
        raise InputError(
            f"{largest} would need {needs[largest] / 2**30:,.1f} GB of memory, and this machine "
            f"has {have / 2**30:,.1f} GB. Make it smaller."
        )


def _network_needs(task: Task, steps: int) -> dict[str, int]:
    """Rough, and for one torso, so on the low side."""
    network, spaces = task.network, task.spaces
    encoders = {leaf: encoder_for(leaf.key, network.encoder) for leaf in spaces.observations}
    plain = [leaf for leaf, encoder in encoders.items() if encoder == "mlp" and not network.torso]
    width = sum(math.prod(scaled_shape(leaf, network)) for leaf in plain)
    sizes = [width, *network.hidden, sum(spaces.discrete_parts) + spaces.continuous_size]
    weights = sum(a * b for a, b in itertools.pairwise(sizes))
    if network.memory != "none":
        weights += 4 * network.memory_size**2
    shape = f"from {sizes[0]:,} inputs to {sizes[-1]:,} outputs"
    needs = {
        f"A network {shape} (network.hidden and memory_size)": 16 * weights,  # with Adam's slots
        f"An update of {steps:,} steps at once, {shape},": 4 * steps * (sum(sizes) + 2 * sizes[-1]),
    }
    for leaf, encoder in encoders.items():
        weights = _WEIGHTS_FOR_A_PIXEL.get(encoder, 0) * math.prod(sorted(leaf.shape)[-2:])
        needs[f"The {encoder} of '{leaf.name}', with its shape of {leaf.shape},"] = 16 * weights
    return needs
