"""The bytes that cross to and from the stand-in GPU for one rollout, over the rollout's size.

The envs, the collector, the pipeline and the trainer are the real ones. The stand-in cannot
compute, so each function that would is replaced by one that stores its arguments in variables on
the GPU, and reads its results from others.
"""

import functools
import json
import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

from tfrl.runtime import start_tensorflow

start_tensorflow()

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

from benchmarks import stand_in_gpu  # noqa: E402
from tfrl.config.loading import load_config, parse_assignments  # noqa: E402
from tfrl.data.host_collector import HostCollector  # noqa: E402
from tfrl.learning.agent import Agent  # noqa: E402
from tfrl.metrics import HostMetrics  # noqa: E402
from tfrl.planning.plan import make_plan  # noqa: E402
from tfrl.trainers import on_policy  # noqa: E402


def hollow(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.cache  # a function that makes variables is traced twice
    def variable(key: object, shape: tf.TensorShape, dtype: tf.DType) -> tf.Variable:
        with tf.init_scope(), tf.device("/GPU:0"):
            return tf.Variable(np.zeros(shape, dtype.as_numpy_dtype))

    def stand_in(*arguments: Any) -> Any:
        real = tf.function(lambda: function(*arguments), autograph=False).get_concrete_function()
        # An int32 tensor never leaves the host.
        with tf.device("/GPU:0"):
            for index, x in enumerate(filter(tf.is_tensor, tf.nest.flatten(arguments))):
                if x.dtype != tf.int32:
                    variable(index, x.shape, x.dtype).assign(x)
            return {
                name: tf.zeros(x.shape, x.dtype)
                if x.dtype == tf.int32
                else variable(name, x.shape, x.dtype).read_value()
                for name, x in real.structured_outputs.items()
            }

    return stand_in


def main(preset: str = "pong-ppo", *assignments: str) -> None:
    take_counts = stand_in_gpu.load()
    overrides = parse_assignments(assignments) | {"run.device": "gpu", "run.jit": False}
    plan = make_plan(load_config(preset, overrides))
    functions = {x: hollow(getattr(HostCollector, x)) for x in ("_choose", "draw", "_log_prob_of")}
    with (
        mock.patch.multiple(HostCollector, **functions),
        mock.patch.multiple(Agent, learn=hollow(lambda *_: {}), outcome=hollow(Agent.outcome)),
        tf.device("/CPU:0"),
    ):
        trainer = on_policy.make_trainer(
            plan, Agent(plan.config, plan.facts.spaces), HostMetrics(), 0
        )
        trainer.prepare()
    with tf.device("/GPU:0"):
        for _ in range(2):  # the first also sends constants
            take_counts()
            trainer.advance(0)
    counts, specs = take_counts(), tf.nest.flatten(trainer.source.specs())
    trainer.source.close()
    size = sum(spec.shape.num_elements() * spec.dtype.size for spec in specs)
    ratio = (counts["up_bytes"] + counts["down_bytes"]) / size
    print(json.dumps(counts | {"rollout_bytes": size, "ratio": ratio}))


if __name__ == "__main__":
    main(*sys.argv[1:])
