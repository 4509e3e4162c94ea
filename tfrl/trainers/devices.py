"""Starting TensorFlow to suit a run, and choosing where it trains."""

import logging

from tfrl.config.loading import load_config
from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.planning.defaults import uses_convolutions, with_defaults
from tfrl.runtime import core_count, keep_freed_memory, start_tensorflow

log = logging.getLogger("tfrl")

_WIDEST_SMALL_LAYER = 128


def start_for(config: Config) -> None:
    network = config.network
    widths = [*network.hidden, network.memory_size if network.memory != "none" else 0]
    is_small = not uses_convolutions(config) and max(widths) <= _WIDEST_SMALL_LAYER
    # Each actor blocks one of the pool's threads while its envs step.
    actors = config.algorithm.actor_count
    start_tensorflow(
        intra_op_threads=1 if is_small else 0,
        inter_op_threads=actors + max(core_count(), 2) if actors else 0,
        convolutions=uses_convolutions(config),
    )
    if not is_small:
        keep_freed_memory()


def place(config: Config, *, fall_back: bool = False) -> Config:
    """Choose or check `run.device` and `run.jit`. With `fall_back`, the CPU stands in for a GPU."""
    import tensorflow as tf

    present = {
        f"{device.device_type.lower()}:{device.name.rpartition(':')[2]}"
        for device in tf.config.list_logical_devices()
    }
    config = with_defaults(config, {"run.device": "gpu" if "gpu:0" in present else "cpu"})
    if missing := [name for name in config.run.devices if not {name, f"{name}:0"} & present]:
        if not fall_back:
            raise InputError(
                f"run.device asks for {missing[0]}, but TensorFlow sees only "
                f"{', '.join(sorted(present))}. A GPU needs its driver and the 'gpu' extra."
            )
        log.warning(f"This run trained on {missing[0]}, which is not here. Continuing on the CPU.")
        config = load_config(config, {"run.device": "cpu", "run.jit": "auto"})
    if config.run.deterministic:
        tf.config.experimental.enable_op_determinism()

    # On the CPU, XLA slows convolutions, and memory too unless the env is compiled with it.
    loops = config.network.memory != "none" and config.env.backend != "graph"
    on_gpu = config.run.devices[0].startswith("gpu")
    return with_defaults(config, {"run.jit": on_gpu or not (uses_convolutions(config) or loops)})
