"""The version in a run's `config.yaml`, by which it keeps its meaning when defaults change."""

from collections.abc import Mapping
from typing import Any

from tfrl.config.algorithms import spelt_plainly

VERSION = 4

# Version 1 had no mark, so its runs are known by their having every key that there was.
_FIRST_KEYS = {
    "env": "id kwargs wrappers count backend workers max_episode_steps delay_rewards step_timeout "
    "max_restarts resume_replay_steps",
    "algorithm": "name gamma rollout_steps normalize_rewards clip_rewards",
    "network": "hidden activation shared normalize_observations encoder memory memory_size "
    "previous_action previous_reward noisy sigma_init log_std_init",
    "optimizer": "name learning_rate schedule clip_norm epsilon decay momentum",
    "run": "steps seed log_every eval_every eval_episodes eval_seed eval_max_steps "
    "checkpoint_seconds init_from device jit deterministic cluster histograms video profile",
}
# By the version that added them, the keys whose default is not what earlier runs did, and what they
# did. An algorithm's name stands for its section.
_BEFORE: dict[int, dict[str, dict[str, Any]]] = {
    2: {"network": {"unit_free": False}},
    3: {
        "network": {"normalize_images": False, "layer_norm": False},
        "ppo": {"recompute_advantages": False, "critic_learning_rate": None},
    },
    4: {"sac": {"policy_delay": 1, "n_steps": 1}, "silcr": {"policy_delay": 1}},
}


def versioned(values: Mapping[str, Any]) -> dict[str, Any]:
    return {"version": VERSION, **values}


def upgraded(values: Mapping[str, Any]) -> dict[str, Any]:
    """The sections alone, with the same meaning in today's keys."""
    sections = dict(values)
    version = sections.pop("version", None)
    if version is None:
        version = 1 if all(_has(sections.get(x), _FIRST_KEYS[x]) for x in _FIRST_KEYS) else VERSION
    elif version not in range(2, VERSION + 1):
        raise ValueError(
            f"The config's version is {version!r}, and this tfrl reads up to {VERSION}. Upgrade "
            "tfrl, or remove that line."
        )
    for later in range(version + 1, VERSION + 1):
        sections = {name: _filled(name, own, _BEFORE[later]) for name, own in sections.items()}
    return sections


def _filled(name: str, section: Any, before: dict[str, dict[str, Any]]) -> Any:
    if not isinstance(section, dict):
        return section
    owner = spelt_plainly(section.get("name")) if name == "algorithm" else name
    return before.get(owner, {}) | section


def _has(section: Any, keys: str) -> bool:
    return isinstance(section, dict) and section.keys() >= set(keys.split())
