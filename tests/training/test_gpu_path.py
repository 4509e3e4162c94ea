"""The GPU path, as far as TensorFlow's kernel registries and a stand-in device can show it."""

import contextlib
import json
import pkgutil
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import tfrl
from benchmarks.stand_in_gpu import missing_kernels
from tests import toy_envs
from tests.conftest import ALGORITHMS
from tests.inspecting import ROOT, plan_for
from tfrl import cuda
from tfrl.data import pipelines
from tfrl.data.exploration import Explorer
from tfrl.graphs import repeat
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.trainers.environments import open_collector
from tfrl.trainers.trainer import compiled_update

needs_compiler = pytest.mark.skipif(
    not shutil.which("cc"), reason="the stand-in needs a C compiler"
)


class MaskedPixels(toy_envs.Masked):
    observation_space = spaces.Dict(eye=spaces.Box(0, 255, (36, 36), np.uint8), speed=toy_envs.UNIT)

    def observe(self):
        return {"eye": np.zeros((36, 36), np.uint8), "speed": super().observe()}


def in_loops(function):
    return {key for key in missing_kernels(function) if key[-1]}


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_every_op_in_a_loop_has_a_gpu_kernel(algo):
    replays = algo in ("sac", "silcr")
    changes = {} if replays else {"network__memory": "lstm", "network__previous_action": True}
    plan = plan_for(algo, MaskedPixels, run__jit=True, env__max_episode_steps=5, **changes)
    agent = Agent(plan.config, plan.facts.spaces)
    with contextlib.closing(
        open_collector(plan, Explorer(plan.config, agent.policy), 0)
    ) as collector:
        assert not missing_kernels(collector._act.concrete)  # it is the body of the collect loop
    if algo == "a3c":
        update = tf.function(agent.learner.gradients, autograph=False, jit_compile=True)
        update = update.get_concrete_function(collector.specs())
    elif algo == "impala":
        update = compiled_update(agent, plan.config.run).get_concrete_function(collector.specs())
    else:
        trainer = pkgutil.resolve_name(plan.config.algorithm.trainer)(plan, agent, HostMetrics(), 0)
        with contextlib.closing(trainer.source):
            trainer.prepare()
        update = (trainer._updates if replays else trainer)._learn.concrete
    assert any(
        "While" in f.signature.name or "while" in f.signature.name
        for f in update.graph.as_graph_def().library.function
    )
    assert not in_loops(update)


@pytest.mark.parametrize("jit", [True, False])
def test_so_does_every_op_on_a_graph_env(jit):
    plan = plan_for("ppo", "CartPole-v1", env__backend="graph", network__memory="gru", run__jit=jit)
    agent = Agent(plan.config, plan.facts.spaces)
    trainer = pkgutil.resolve_name(plan.config.algorithm.trainer)(plan, agent, HostMetrics(), 0)
    assert not in_loops(
        trainer._run.get_concrete_function(tf.constant(1, tf.int64), tf.constant(1))
    )


def test_recording_bytes_in_a_graph_loop_would_be_found():
    def collect(row):
        rows = tf.TensorArray(tf.uint8, 4, element_shape=[8])
        return repeat(4, lambda t, rows: rows.write(t, row), rows).stack()

    traced = tf.function(collect, autograph=False).get_concrete_function(tf.zeros([8], tf.uint8))
    assert in_loops(traced) == {("TensorListSetItem", "uint8", 1)}


@needs_compiler
@pytest.mark.slow
def test_each_image_crosses_to_the_gpu_twice():
    command = [sys.executable, "-m", "benchmarks.copies", "pong-ppo", "algorithm.rollout_steps=16"]
    counts = json.loads(subprocess.check_output(command, cwd=ROOT).splitlines()[-1])
    assert 1.9 < counts["ratio"] < 2.05
    assert counts["down_bytes"] < 0.01 * counts["rollout_bytes"]


CHOICES = """
import json, logging, sys
from tfrl import runtime
runtime.start_tensorflow()
from benchmarks import stand_in_gpu
counts = stand_in_gpu.load()
from tfrl.config.loading import load_config
from tfrl.planning.plan import make_plan
from tfrl.trainers import devices
logging.basicConfig(level="INFO")
runtime.is_command_line, chosen = sys.argv[1] == "command", []
for overrides in json.loads(sys.argv[2]):
    plan = make_plan(load_config("cartpole-ppo", overrides))
    devices.start_for(plan.config, plan.facts.spaces)
    chosen.append(devices.place(plan.config, plan.facts.spaces).run.device)
print(json.dumps([chosen, counts()["devices_made"]]))
"""
LARGE = {"network.hidden": [512]}
IN_TENSORFLOW = {"env.id": "examples/point_mass.py:PointMass", "env.backend": "graph"}


@needs_compiler
@pytest.mark.parametrize(
    ("caller", "runs", "expected", "notice"),
    [
        ("program", [{}, LARGE, {"env.backend": "graph"}], [["cpu", "gpu", "gpu"], 1], "is faster"),
        ("command", [{}], [["cpu"], 0], "is faster on the CPU"),
        ("program", [IN_TENSORFLOW | {"run.device": "cpu"}, LARGE], [["cpu"] * 2, 0], "are hidden"),
    ],
)
@pytest.mark.slow
def test_the_device_follows_the_work_and_cpu_opens_no_gpu(caller, runs, expected, notice):
    command = [sys.executable, "-c", CHOICES, caller, json.dumps(runs)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert json.loads(done.stdout or "null") == expected, done.stderr
    assert notice in done.stderr


def test_workers_see_no_gpu(train):
    run = train("a2c", toy_envs.Reporting, [(seen := []).append], env__backend="subprocess")
    assert seen[-1].metrics["info/gpus_hidden"] == 1
    assert tfrl.evaluate(run.path).info["gpus_hidden"] == 0


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="CUDA loads here")
@pytest.mark.parametrize(("device", "is_told"), [("auto", True), ("cpu", False)])
def test_a_gpu_whose_cuda_does_not_load_gets_a_notice(
    train, tmp_path, monkeypatch, messages, device, is_told
):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(cuda, "_DEVICE_FILES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert train("a2c", "CartPole-v1", run__device=device).summary["finished"]
    assert any("cannot use" in x and "cuda" in x.lower() for x in messages) == is_told


def test_a_feed_that_copies_ahead_makes_only_what_it_is_asked_for(monkeypatch):
    copy_ahead = tf.data.experimental.prefetch_to_device("/CPU:1", buffer_size=1)
    monkeypatch.setattr(pipelines, "prefetched_to", lambda _, dataset: dataset.apply(copy_ahead))
    made = []
    with contextlib.closing(pipelines.Feed(tf.TensorSpec([]), "/CPU:1")) as feed:
        for _ in range(3):
            feed.put(lambda: made.append(0) or np.float32(len(made)))
        elements = [feed.iterator.get_next() for _ in range(3)]
    assert [(float(x), x.device[-5:]) for x in elements] == [(n, "CPU:1") for n in (1, 2, 3)]
    assert len(made) == 3
