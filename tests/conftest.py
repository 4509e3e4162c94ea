import gc
import itertools
import logging
import os

import pytest
from hypothesis import HealthCheck, settings

# Child processes inherit these, so that their arithmetic matches this process's bit for bit.
os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["SDL_VIDEODRIVER"] = "dummy"

from tfrl.runtime import start_tensorflow

start_tensorflow(inter_op_threads=8)

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

import tfrl  # noqa: E402

# A second logical CPU stands in for a GPU in the tests of placement.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

QUICK_REPLAY = {
    "algorithm.warmup_steps": 64,
    "algorithm.batch_size": 16,
    "algorithm.updates_per_step": 0.25,
}
_QUICK = {
    "reinforce": {},
    "a2c": {},
    "ppo": {"algorithm.rollout_steps": 16, "algorithm.epochs": 2, "algorithm.minibatches": 2},
    "a3c": {"algorithm.actors": 2, "algorithm.rollout_steps": 8},
    "impala": {"algorithm.actors": 2, "algorithm.rollout_steps": 8, "algorithm.batch_size": 4},
    "sac": QUICK_REPLAY,
    "silcr": QUICK_REPLAY,
}
ALGORITHMS = list(_QUICK)  # those that take any action
_QUICK["dqn"] = QUICK_REPLAY
_QUICK["bc"] = _QUICK["iql"] = {"algorithm.batch_size": 32, "optimizer.learning_rate": 0.01}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        quick = item.get_closest_marker("quick")
        if quick and not any(word in item.callspec.id for word in quick.args):
            item.add_marker("slow")


def pytest_collection_finish():
    """Tracing makes many objects, and Python would search TensorFlow's own each time."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def same_weights_in_any_order():
    keras.utils.set_random_seed(0)


def quick_settings(algo, **changes):
    """Overrides for a small, uncompiled run. `run__jit=True` stands for `run.jit: true`."""
    values = {
        "env.count": 4,
        "network.hidden": [16],
        "optimizer.schedule": "constant",
        "run.steps": 200,
        "run.eval_episodes": 2,
        "run.jit": False,
        "run.device": "cpu",
    }
    return values | _QUICK.get(algo, {}) | {k.replace("__", "."): v for k, v in changes.items()}


@pytest.fixture
def train(tmp_path):
    """Trains a quick run in a folder of its own."""
    numbers = itertools.count()

    def train(algo, env, callbacks=(), out=None, resume=False, eval_env=None, **changes):
        return tfrl.train(
            {},
            algo=algo,
            env=env,
            eval_env=eval_env,
            out=out or tmp_path / f"run-{next(numbers)}",
            resume=resume,
            overrides=quick_settings(algo, **changes),
            callbacks=callbacks,
        )

    return train


@pytest.fixture(scope="session")
def cartpole_run(tmp_path_factory):
    """A finished run that no test changes."""
    overrides = quick_settings("ppo", run__steps=600, run__eval_every=300, run__histograms=True)
    out = tmp_path_factory.mktemp("shared") / "cart pôle"
    return tfrl.train({}, algo="ppo", env="CartPole-v1", out=out, overrides=overrides)


@pytest.fixture
def messages():
    """What tfrl has told the user."""
    texts = []
    handler = logging.Handler()
    handler.emit = lambda record: texts.append(record.getMessage())
    logger = logging.getLogger("tfrl")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    yield texts
    logger.removeHandler(handler)
