"""Making a `Policy` from a run, an export or a network in training."""

import functools
from pathlib import Path

import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.inference.metadata import describe, read_metadata
from tfrl.inference.policy import Policy
from tfrl.inference.signatures import make_signature
from tfrl.learning.agent import make_policy
from tfrl.networks.policy import PolicyNetwork
from tfrl.runs.migration import named_state
from tfrl.runs.space_json import spaces_from_json
from tfrl.types import State
from tfrl.variables import assign_all, named_variables


def rebuild_policy(checkpoint: State) -> PolicyNetwork:
    """The acting network on the CPU, from the config, the spaces and the weights alone."""
    config = Config.model_validate(checkpoint["config"])
    with tf.device("/CPU:0"):
        network = make_policy(config, spaces_from_json(checkpoint["spaces"]))
    state = {"networks": named_variables({"policy": network})}
    assign_all(state, named_state(checkpoint, state))
    return network


def from_network(network: PolicyNetwork, checkpoint: State) -> Policy:
    """A policy that follows the network's weights as they change."""
    return Policy(functools.partial(make_signature, network), describe(checkpoint))


def from_export(version: Path) -> Policy:
    metadata = read_metadata(version)
    try:
        model = tf.saved_model.load(str(version))
    except Exception as error:  # damage surfaces as errors of many types
        raise InputError(f"Cannot load the model in {version}: {error}") from error
    return Policy(lambda name: model.signatures[name], metadata, trusted=False)
