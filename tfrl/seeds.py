"""Independent seeds for each use of randomness in a run."""

import zlib

import numpy as np


def derive_seed(run_seed: int, purpose: str, *indices: int) -> int:
    """A seed in `[0, 2**31)` that is unrelated to those of other run seeds and purposes."""
    sequence = np.random.SeedSequence(run_seed, spawn_key=(zlib.crc32(purpose.encode()), *indices))
    return int(sequence.generate_state(1)[0] >> 1)
