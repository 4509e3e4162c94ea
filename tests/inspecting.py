"""Looking inside runs, and building their parts without a run."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.conftest import quick_settings
from tfrl.config.loading import load_config
from tfrl.config.settings import Config
from tfrl.data.exploration import Explorer
from tfrl.envs.factory import Callables, name_of
from tfrl.learning.agent import Agent
from tfrl.planning.plan import make_plan
from tfrl.runs.folder import RunFolder
from tfrl.runs.migration import named_state
from tfrl.runs.space_json import spaces_from_json
from tfrl.trainers.environments import as_arrays, open_collector
from tfrl.variables import assign_all

ROOT = Path(__file__).parent.parent
TFRL = [sys.executable, "-m", "tfrl"]


def command(*arguments, cwd=ROOT):
    return subprocess.run([*TFRL, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def training_command(algo, env, out, **changes):
    """The command for what the `train` fixture does. The empty config keeps presets out of it."""
    flags = [f"--set={key}={value}" for key, value in quick_settings(algo, **changes).items()]
    empty = ROOT / "tests" / "empty.yaml"
    return [*TFRL, "train", empty, "--algo", algo, "--env", env, "--out", out, "--resume", *flags]


def plan_for(algo, env, **changes):
    make = None if isinstance(env, str) else env
    named = {"algorithm.name": algo} | ({"env.id": name_of(env) if make else env} if env else {})
    return make_plan(load_config({}, named | quick_settings(algo, **changes)), Callables(make))


def collect_from(plan, policy):
    """A function that gives each next rollout, as tensors of its own."""
    collect = as_arrays(open_collector(plan, Explorer(plan.config, policy), 0), jit=False)
    return lambda: tf.nest.map_structure(lambda x: tf.constant(np.array(x)), collect())


def last_checkpoint(path):
    return RunFolder(path).checkpoints.last()


def last_agent(path):
    return agent_of(last_checkpoint(path))


def agent_of(checkpoint):
    agent = Agent(
        Config.model_validate(checkpoint["config"]), spaces_from_json(checkpoint["spaces"])
    )
    assign_all(agent.state(), named_state(checkpoint, agent.state()))
    return agent


def stop_at(steps):
    return [lambda progress: progress.steps < steps]


def same_arrays(first, second):
    tf.nest.assert_same_structure(first, second)
    return all(map(np.array_equal, tf.nest.flatten(first), tf.nest.flatten(second)))


def same_learners(first_path, second_path):
    """Whether weights, optimiser slots, normalisers and counters agree bit for bit."""
    return same_arrays(*(last_checkpoint(path)["learner"] for path in (first_path, second_path)))


def snapshot(tree):
    return tf.nest.map_structure(np.array, tree)
