"""sb3-contrib's recurrent PPO.

Its own dense layers come after the LSTM. Giving them as the feature extractor puts them before it,
which makes the network the same as tfrl's, layer for layer.
"""

import gymnasium
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp

from benchmarks.contenders.sb3 import ACTIVATIONS, choose_threads
from benchmarks.contenders.sb3_interface import arguments, learn
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import PPO


def train(workload: PPO, stopwatch: Stopwatch) -> None:
    choose_threads(workload)
    learn(build(workload), stopwatch)


def build(workload: PPO) -> RecurrentPPO:
    network = {
        "features_extractor_class": _DenseLayers,
        "features_extractor_kwargs": {"workload": workload},
        "share_features_extractor": False,
        "lstm_hidden_size": workload.lstm_size,
        "enable_critic_lstm": True,
        "net_arch": [],
    }
    return RecurrentPPO("MlpLstmPolicy", policy_kwargs=network, **arguments(workload))


class _DenseLayers(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.spaces.Box, workload: PPO) -> None:
        super().__init__(space, features_dim=workload.hidden[-1])
        layers = create_mlp(
            input_dim=space.shape[0],
            output_dim=0,  # no output layer
            net_arch=list(workload.hidden),
            activation_fn=ACTIVATIONS[workload.activation],
        )
        self.layers = torch.nn.Sequential(*layers)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)
