"""Reading checkpoints of format 1, which kept weights by position, and each leaf apart.

`upgrade` renames what it can as a file is read. Only a built network knows the names of its
weights, so `named_state` does the rest when there is one.
"""

import collections
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfrl.config.settings import Config
from tfrl.config.versions import upgraded
from tfrl.errors import InputError
from tfrl.leaves import Pack
from tfrl.runs.space_json import spaces_from_json
from tfrl.types import State

# Where format 1 kept a list of weights, and how their names begin now.
_LAYERS = {
    r"policy/trunk/": "policy/torso/",
    r"value/trunk/": "policy/value_torso/",
    r"policy/head/": "policy/head/layer/",
    r"value/head/": "policy/value_head/",
    r"policy/log_std/": "policy/head/log_std/",
    r"(critics|targets|log_temperature)/": r"algorithm/\1/",
    r"/encoder/": "/encoder/by_leaf/",
    r"/twins/": "/stack/",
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
    checkpoint["config"] = upgraded(checkpoint["config"])
    if checkpoint["format_version"] > 1:
        return checkpoint
    checkpoint["config"] = Config.model_validate(checkpoint["config"]).model_dump()
    checkpoint["metric"] = checkpoint["score"]
    packs = [pack for pack in spaces_from_json(checkpoint["spaces"]).packs if not pack.is_lone]
    for pack in packs:
        _pack_statistics(checkpoint["learner"]["networks"]["policy"]["scaler"], pack)
    if "standing" in checkpoint:  # `best.npz` has the networks alone
        checkpoint["loop"] = checkpoint.pop("standing")
        trainer = checkpoint["trainer"]
        collector = trainer.get("collector", {})
        if "first" in collector.get("inputs", ()):
            collector["inputs"]["episode_start"] = collector["inputs"].pop("first")
        replay = trainer.get("replay", {})
        holders = collector.get("inputs", {}), replay, replay.get("online"), replay.get("expert")
        for arrays, pack, prefix in itertools.product(holders, packs, ("", "final_")):
            if arrays and prefix + pack.first.name in arrays:
                parts = [(arrays.pop(prefix + leaf.name), leaf.size) for leaf in pack.leaves]
                arrays[prefix + pack.name] = np.hstack([x.reshape(-1, size) for x, size in parts])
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


def _pack_statistics(by_leaf: State, pack: Pack) -> None:
    if pack.first.name in by_leaf:
        own = {leaf: by_leaf.pop(leaf.name) for leaf in pack.leaves}
        by_leaf[pack.name] = {
            key: value if key == "count" else pack.spread(lambda leaf, key=key: own[leaf][key])  # type: ignore[misc]
            for key, value in own[pack.first].items()
        }


def _networks(stored: State, variables: State) -> Iterator[tuple[str, Any]]:
    layers = collections.defaultdict(list)
    for name, value in stored.items():
        if renamed := [
            x.expand(new) for old, new in _STATISTICS.items() if (x := re.fullmatch(old, name))
        ]:
            yield renamed[0], value
            continue
        prefix = re.sub(r"/\d+$", "", name) + "/"
        for old, new in _LAYERS.items():
            prefix = re.sub(old if old[0] == "/" else f"^{old}", new, prefix, count=1)
        layers[prefix].append(value)

    earlier: list[Any] = []
    for prefix, values in layers.items():
        own = {name: x for name, x in variables.items() if f"{name}/".startswith(prefix)}
        if len(values) > len(own):  # a layer that networks share was stored in each of them
            values = [x for x in values if not any(np.array_equal(x, y) for y in earlier)]
        if own and len(values) > len(own):
            raise InputError(
                f"The checkpoint has more weights in '{prefix}' than its layer has now."
            )
        earlier += values if "/encoder/" in prefix else []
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
