"""Reading checkpoints of format 1, which kept weights and optimiser slots by position.

`upgrade` renames what it can as a file is read. Only a built network knows the names of its
weights, so `named_state` does the rest when there is one.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tfrl.types import State

# Where format 1 kept a list of weights, and how their names begin now.
_LAYERS = {
    "policy/trunk": "policy/torso/",
    "policy/head": "policy/head/layer/",
    "policy/log_std": "policy/head/log_std",
    "value/trunk": "policy/value_torso/",
    "value/head": "policy/value_head/",
    "critics": "algorithm/critics/",
    "targets": "algorithm/targets/",
    "log_temperature": "algorithm/log_temperature",
}
_STATISTICS = {
    r"policy/scaler/(\w+/(low|factor))": r"policy/normalizer/bounds/\1",
    r"policy/scaler/(.+)": r"policy/normalizer/moments/\1",
    r"reward_scaler/return/(.+)": r"reward_normalizer/returns/\1",
}
_OPTIMIZERS = {
    "optimizer": "algorithm/optimizer",
    "optimizers/actor": "algorithm/actor_optimizer",
    "optimizers/critics": "algorithm/critic_optimizer",
    "optimizers/temperature": "algorithm/temperature_optimizer",
}


def upgrade(checkpoint: State) -> State:
    if checkpoint["format_version"] > 1:
        return checkpoint
    checkpoint["config"]["network"] |= {"torso": None, "critic_only": []}
    if "standing" in checkpoint:  # `best.npz` has the networks alone
        checkpoint["loop"] = checkpoint.pop("standing")
        trainer = checkpoint["trainer"]
        collector = trainer.get("collector", {})
        if "first" in collector.get("inputs", ()):
            collector["inputs"]["episode_start"] = collector["inputs"].pop("first")
        if "credit" in trainer:
            trainer["pending_updates"] = trainer.pop("credit")
        else:
            checkpoint["trainer"] = collector
    return checkpoint


def named_state(checkpoint: State, like: State) -> State:
    """The stored agent, under the names that the variables in `like` have."""
    learner = checkpoint["learner"]
    if checkpoint.get("format_version") != 1:
        return learner
    state = {"networks": dict(_networks(dict(_flat(learner["networks"])), like["networks"]))}
    if "optimizers" in like:
        is_adam = checkpoint["config"]["optimizer"]["name"] == "adam"
        state["optimizers"] = dict(_slots(dict(_flat(learner)), like["optimizers"], is_adam))
        state |= {"counters": learner["clock"], "random": learner["random"]}
    return state


def _networks(stored: State, variables: State) -> Iterator[tuple[str, Any]]:
    for name, value in stored.items():
        for pattern, new in _STATISTICS.items():
            if found := re.fullmatch(pattern, name):
                yield found.expand(new), value
                break
    for old, new in _LAYERS.items():
        if values := _under(stored, old):
            own = {name: x for name, x in variables.items() if name.startswith(new)}
            # What format 1 did not store, such as the seed of a dropout, comes after the weights.
            yield from (own | dict(zip(own, values, strict=False))).items()


def _slots(stored: State, slots: State, is_adam: bool) -> Iterator[tuple[str, Any]]:
    for old, new in _OPTIMIZERS.items():
        momenta, velocities = (
            [name for name in slots if name.startswith(f"{new}/{kind}/")]
            for kind in ("momentum", "velocity")
        )
        paired = [name for pair in zip(momenta, velocities, strict=False) for name in pair]
        names = [f"{new}/iterations", *(paired if is_adam else velocities + momenta)]
        yield from zip(names, _under(stored, old), strict=False)


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, item in tree.items():
        if isinstance(item, Mapping):
            yield from _flat(item, f"{prefix}{key}/")
        else:
            yield prefix + key, item


def _under(stored: State, path: str) -> list[Any]:
    return [value for name, value in stored.items() if f"{name}/".startswith(f"{path}/")]
