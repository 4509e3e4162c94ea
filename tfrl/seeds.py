"""Independent seeds for each use of randomness in a run."""

import contextlib
import random
import threading
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

# Held while they are seeded for a purpose, so that runs in several threads stay repeatable.
GLOBAL_GENERATORS = threading.RLock()


def derive_seed(run_seed: int, purpose: str, *indices: int) -> int:
    """A seed in `[0, 2**31)` that is unrelated to those of other run seeds and purposes."""
    sequence = np.random.SeedSequence(run_seed, spawn_key=(zlib.crc32(purpose.encode()), *indices))
    return int(sequence.generate_state(1)[0] >> 1)


def seed_global_generators(seed: int) -> None:
    """For envs that draw from `random` or `np.random`, and not from their own generator."""
    random.seed(seed)
    np.random.seed(seed)


def global_generator_states() -> tuple[Any, str]:
    """A value that changes whenever either global generator is drawn from."""
    _, key, position, *_ = np.random.get_state()
    return random.getstate(), f"{key[:4]} {position}"


@contextlib.contextmanager
def restored_global_generators() -> Iterator[None]:
    with GLOBAL_GENERATORS:
        python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        with GLOBAL_GENERATORS:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@contextlib.contextmanager
def borrowed_global_generators(seed: int) -> Iterator[None]:
    """Seed the global generators for a while, and then leave them as they were."""
    with GLOBAL_GENERATORS, restored_global_generators():
        seed_global_generators(seed % 2**32)
        yield
