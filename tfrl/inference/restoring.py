"""Making a `Policy` from a run, an export or a network in training."""

import functools
from pathlib import Path

import tensorflow as tf

from tfrl.errors import InputError
from tfrl.inference.metadata import describe, read_metadata
from tfrl.inference.policy import Policy
from tfrl.inference.saved_model import rebuild_policy
from tfrl.inference.signatures import make_signature
from tfrl.networks.policy import PolicyNetwork
from tfrl.types import State


def from_network(network: PolicyNetwork, checkpoint: State) -> Policy:
    """A policy that follows the network's weights as they change."""
    return Policy(functools.partial(make_signature, network), describe(checkpoint))


def from_checkpoint(checkpoint: State) -> Policy:
    return from_network(rebuild_policy(checkpoint), checkpoint)


def from_export(version: Path) -> Policy:
    metadata = read_metadata(version)
    try:
        model = tf.saved_model.load(str(version))
    except Exception as error:  # damage surfaces as errors of many types
        raise InputError(f"Cannot load the model in {version}: {error}") from error
    return Policy(lambda name: model.signatures[name], metadata, trusted=False)
