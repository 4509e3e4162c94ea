"""`assets.extra/tfrl.json`: what an export says about itself."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.config.sections import EnvSettings, EvalEnvSettings
from tfrl.errors import InputError
from tfrl.inference import names
from tfrl.leaves import MASK, Leaf
from tfrl.networks.policy import PolicyNetwork
from tfrl.runs.archive import check_format
from tfrl.runs.space_json import spaces_from_json, spaces_to_json
from tfrl.types import State

FORMAT_VERSION = 1

Metadata = dict[str, Any]

_MOST_DESCRIBED_ENTRIES = 512
_ENV_KEYS = {"id", "kwargs", "wrappers", "max_episode_steps", "count"}
_WORKER_KEYS = {"backend", "workers"}  # they say how many envs may share a process


def describe(checkpoint: State) -> Metadata:
    config = checkpoint["config"]
    spaces = spaces_from_json(checkpoint["spaces"]).without(config["network"]["critic_only"])
    env, laid_over = EnvSettings(**config["env"]), EvalEnvSettings(**config["eval_env"])
    keys = _ENV_KEYS | (_WORKER_KEYS if env.backend == "subprocess" else set())
    keys |= {"agent_index"} if env.agent_index else set()
    eval_env, metric = (
        laid_over.over(env).model_dump(include=keys),
        config["run"]["eval_metric"],
    )
    return {
        "format_version": FORMAT_VERSION,
        "env": env.model_dump(include=keys),
        **({"eval_env": eval_env} if laid_over.is_given else {}),
        "spaces": spaces_to_json(spaces),
        "tensors": {
            role: [{"keys": list(leaf.path), "name": leaf.name} for leaf in leaves]
            for role, leaves in (("observation", spaces.observations), ("action", spaces.actions))
        },
        "example_inputs": {leaf.name: _example(leaf) for leaf in spaces.inputs},
        "algorithm": config["algorithm"]["name"],
        "steps": checkpoint["steps"],
        "score": checkpoint["score"],
        "score_episodes": config["run"]["eval_episodes"],
        "score_seed": config["run"]["eval_seed"],
        "score_max_steps": config["run"]["eval_max_steps"],
        **({"wrappers_left_out": x} if (x := checkpoint.get("wrappers_left_out")) else {}),
        **({"eval_metric": metric, "metric": checkpoint["metric"]} if metric != "return" else {}),
    }


def statistics(network: PolicyNetwork) -> Metadata:
    """Of the observations in training. A large leaf has one mean and deviation for all entries."""
    found, exported = {}, {leaf.name for leaf in network.actor_spaces.observations}
    for leaf, (mean, variance) in network.normalizer.statistics().items():
        if leaf.size > _MOST_DESCRIBED_ENTRIES:
            mean, variance = mean.mean(keepdims=True), variance.mean(keepdims=True) + mean.var()
        if leaf.name in exported:
            found[leaf.name] = {"mean": mean.tolist(), "std": np.sqrt(variance).tolist()}
    return found


def write_metadata(model: Path, metadata: Metadata) -> None:
    path = model / names.METADATA_FILE
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(metadata, indent=2) + "\n")


def read_metadata(model: Path) -> Metadata:
    path = model / names.METADATA_FILE
    try:
        metadata = json.loads(path.read_text())
        version = int(metadata["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{model} is not a whole tfrl export: cannot read {path}.") from error
    check_format(path, version, FORMAT_VERSION)
    return metadata


def _example(leaf: Leaf) -> Any:
    """A row that lies in the space, or one value that stands for all of its entries."""
    row = np.clip(float(leaf.name == MASK), leaf.low, leaf.high).astype(leaf.dtype)
    return row.flat[0].item() if (row == row.flat[0]).all() else row.tolist()
