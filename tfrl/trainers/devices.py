"""Starting TensorFlow to suit a run, and choosing where it trains."""

import contextlib
import logging
from collections.abc import Iterator

from tfrl import cuda, runtime
from tfrl.config.inputs import encoder_for
from tfrl.config.loading import load_config
from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.planning.defaults import given_keys, uses_convolutions, with_defaults
from tfrl.spaces import Spaces

log = logging.getLogger("tfrl")

_WIDEST_SMALL_LAYER = 128
_MOST_SMALL_INPUTS = 4096


def start_for(config: Config, spaces: Spaces) -> None:
    wants_gpu = _wants_gpu(config, spaces)
    # Hidden GPUs stay hidden, so a program that may train again keeps them unless it says `cpu`.
    if not wants_gpu and (_is_given(config) or runtime.is_command_line):
        runtime.hide_gpus()
    runtime.start_tensorflow(
        intra_op_threads=1 if _is_small(config) else 0,
        # A pipeline that copies ahead to a GPU blocks a thread while it waits.
        inter_op_threads=runtime.core_count() + 2 if wants_gpu else 0,
        convolutions=uses_convolutions(config),
    )
    if not _is_small(config):
        runtime.keep_freed_memory()


def place(config: Config, spaces: Spaces, *, fall_back: bool = False) -> Config:
    """Choose or check `run.device` and `run.jit`. With `fall_back`, the CPU stands in for a GPU."""
    import tensorflow as tf

    present = {
        f"{device.device_type.lower()}:{device.name.rpartition(':')[2]}"
        for device in tf.config.list_logical_devices()
    }
    wants_gpu, has_gpu = _wants_gpu(config, spaces), bool(tf.config.list_physical_devices("GPU"))
    if not has_gpu and (wants_gpu or not _is_given(config)):
        if fault := cuda.fault():
            log.warning(f"This machine has a GPU that TensorFlow cannot use: {fault}")
    elif wants_gpu and "gpu:0" not in present:
        log.warning("The GPUs are hidden from this process, as they are once a run has said `cpu`.")
    elif not wants_gpu and not _is_given(config):
        log.info(
            "A small network on host envs is faster on the CPU. run.device=gpu overrules that."
        )

    device = "gpu" if wants_gpu and "gpu:0" in present else "cpu"
    config = with_defaults(config, {"run.device": device})
    if missing := [name for name in config.run.devices if not {name, f"{name}:0"} & present]:
        if not fall_back:
            raise InputError(
                f"run.device asks for {missing[0]}, but TensorFlow sees only "
                f"{', '.join(sorted(present))}. A GPU needs its driver and the 'gpu' extra."
            )
        log.warning(f"This run trained on {missing[0]}, which is not here. Continuing on the CPU.")
        config = load_config(config, {"run.device": "cpu", "run.jit": "auto"})
    return with_defaults(config, {"run.jit": _suits_xla(config, spaces)})


@contextlib.contextmanager
def determinism(is_wanted: bool) -> Iterator[None]:
    """Left on, it would make a policy that samples raise an error after the run."""
    from tensorflow.python.framework import config  # the public API cannot turn it off

    is_ours = is_wanted and not config.is_op_determinism_enabled()
    if is_ours:
        config.enable_op_determinism()
    try:
        yield
    finally:
        if is_ours:
            config.disable_op_determinism()


def _is_given(config: Config) -> bool:
    return "run.device" in given_keys(config)


def _is_small(config: Config) -> bool:
    network = config.network
    widths = [*network.hidden, network.memory_size if network.memory != "none" else 0]
    return not uses_convolutions(config) and max(widths) <= _WIDEST_SMALL_LAYER


def _wants_gpu(config: Config, spaces: Spaces) -> bool:
    if _is_given(config):
        return any(name.startswith("gpu") for name in config.run.devices)
    is_wide = sum(leaf.size for leaf in spaces.observations) > _MOST_SMALL_INPUTS
    return config.env.backend == "graph" or is_wide or not _is_small(config)


def _suits_xla(config: Config, spaces: Spaces) -> bool:
    if config.run.is_on_cpu:
        # XLA slows convolutions, and memory too unless the env is compiled with it.
        loops = config.network.memory != "none" and config.env.backend != "graph"
        return not (uses_convolutions(config) or loops)
    # XLA has no deterministic gradient for max pooling.
    encoders = {encoder_for(leaf.key, config.network.encoder) for leaf in spaces.observations}
    return not (config.run.deterministic and "impala_cnn" in encoders)
