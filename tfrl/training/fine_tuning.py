"""An agent that starts from the networks of another run: `run.init_from`."""

import logging

import numpy as np

from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.inference.restoring import rebuild_policy
from tfrl.learning.agent import Agent
from tfrl.networks.heads import SquashedHead, StochasticHead
from tfrl.networks.policy import PolicyNetwork
from tfrl.runs.migration import named_state
from tfrl.types import Arrays, State
from tfrl.variables import assign_all, named_variables

log = logging.getLogger("tfrl")


def inheriting_agent(config: Config, policy: PolicyNetwork, parent: State) -> Agent:
    """The policy is filled first, so that any target of it starts as a copy."""
    theirs = parent["config"]["algorithm"]["name"]
    ours, other = named_variables({"policy": policy}), rebuild_policy(parent)
    stored = dict(named_state(parent, {"networks": ours})["networks"])
    if isinstance(policy.head, SquashedHead) and _can_be_squashed(other):
        stored |= _as_squashed_head(other)
    elif type(other.head).__name__ != type(policy.head).__name__:
        raise InputError(f"run.init_from was trained by {theirs}, whose policy has another form.")
    # A parent may lack a whole part, such as a critic.
    parts = {name.split("/")[1] for name in stored if name.startswith("policy/")}
    assign_all({name: x for name, x in ours.items() if name.split("/")[1] in parts}, stored)

    agent = Agent(config, policy.spaces, policy)
    ours = agent.networks()
    stored = named_state(parent, {"networks": ours})["networks"]
    # All or none of an algorithm's own, since a critic without its target would be of no use.
    for part in ("reward_normalizer/", "algorithm/"):
        own = {name: x for name, x in ours.items() if name.startswith(part)}
        if own.keys() <= stored.keys():
            assign_all(own, stored)
        elif part == "algorithm/":
            log.info(f"  {theirs} has other networks, so only its policy is taken.")
    return agent


def _can_be_squashed(parent: PolicyNetwork) -> bool:
    return (
        type(parent.head) is StochasticHead
        and parent.settings.squash_mean
        and not parent.settings.noisy
    )


def _as_squashed_head(parent: PolicyNetwork) -> Arrays:
    """The same most likely actions, and outputs for the spread that start at the parent's."""
    layer, size = parent.head.layer, parent.codec.continuous_size
    return {
        "policy/head/layer/kernel": np.pad(layer.kernel, [(0, 0), (0, size)]),
        "policy/head/layer/bias": np.append(layer.bias, parent.head.log_std if size else []),
    }
