"""Making a `Policy` from a run, an export or a network in training."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfrl.config.loading import load_config
from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.inference.inspection import Inspector
from tfrl.inference.metadata import describe, read_metadata
from tfrl.inference.policy import Policy
from tfrl.inference.signatures import make_signature
from tfrl.learning.agent import Agent, make_policy
from tfrl.networks.policy import PolicyNetwork
from tfrl.runs.migration import named_state
from tfrl.runs.space_json import spaces_from_json
from tfrl.runtime import for_tensorflow
from tfrl.seeds import borrowed_global_generators
from tfrl.spaces import Spaces
from tfrl.types import State
from tfrl.variables import assign_all, named_variables


def rebuild_policy(checkpoint: State) -> PolicyNetwork:
    """The acting network, from the config, the spaces and the weights alone."""
    network = _rebuilt(make_policy, checkpoint)
    _restore(named_variables({"policy": network}), checkpoint)
    return network


def from_network(
    network: PolicyNetwork, checkpoint: State, inspector: Inspector | None = None
) -> Policy:
    """A policy that follows the network's weights as they change."""
    return Policy(
        functools.partial(make_signature, network), describe(checkpoint), inspector=inspector
    )


def from_agent(agent: Agent, header: State) -> Policy:
    """The policy of a run in training."""

    def copy() -> PolicyNetwork:
        return rebuild_policy(header | {"learner": {"networks": agent.networks()}})

    return from_network(
        agent.policy, header, Inspector(agent.policy, copy, lambda: agent, is_live=True)
    )


def from_checkpoint(checkpoint: State) -> Policy:
    def rebuild_agent() -> Agent:
        agent = _rebuilt(Agent, checkpoint)
        _restore(agent.networks(), checkpoint)
        return agent

    network = rebuild_policy(checkpoint)
    inspector = Inspector(network, lambda: rebuild_policy(checkpoint), rebuild_agent)
    return from_network(network, checkpoint, inspector)


def from_export(version: Path) -> Policy:
    metadata = read_metadata(version)
    try:
        with for_tensorflow(version) as name:
            model = tf.saved_model.load(name)
    except Exception as error:  # damage surfaces as errors of many types
        raise InputError(f"Cannot load the model in {version}: {error}") from error
    return Policy(lambda name: model.signatures[name], metadata, trusted=False)


def _rebuilt(make: Callable[[Config, Spaces], Any], checkpoint: State) -> Any:
    config = load_config(checkpoint["config"], {"run.device": "cpu"})
    with tf.device("/CPU:0"), borrowed_global_generators(0):  # first weights are drawn from them
        return make(config, spaces_from_json(checkpoint["spaces"]))


def _restore(networks: State, checkpoint: State) -> None:
    assign_all(networks, named_state(checkpoint, {"networks": networks})["networks"])
