"""The version in a run's `config.yaml`, by which it keeps its meaning when defaults change."""

from collections.abc import Mapping
from typing import Any

VERSION = 2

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
# What those runs did, under each later key whose default is something else.
_AS_IN_VERSION_1: dict[str, dict[str, Any]] = {"network": {"unit_free": False}}


def versioned(values: Mapping[str, Any]) -> dict[str, Any]:
    return {"version": VERSION, **values}


def upgraded(values: Mapping[str, Any]) -> dict[str, Any]:
    """The sections alone, with the same meaning in today's keys."""
    sections = dict(values)
    version = sections.pop("version", None)
    if version is None:
        version = 1 if all(_has(sections.get(x), _FIRST_KEYS[x]) for x in _FIRST_KEYS) else VERSION
    elif version != VERSION:
        raise ValueError(
            f"The config's version is {version!r}, and this tfrl reads {VERSION}. Upgrade tfrl, or "
            "remove that line."
        )
    if version == 1:
        sections |= {name: old | sections[name] for name, old in _AS_IN_VERSION_1.items()}
    return sections


def _has(section: Any, keys: str) -> bool:
    return isinstance(section, dict) and section.keys() >= set(keys.split())
