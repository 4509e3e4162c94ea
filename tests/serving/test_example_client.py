import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym

from tests.serving.clients import PATIENCE

CLIENT = Path(__file__).parents[2] / "examples/serving_client.py"


def run_client(server, *arguments):
    return subprocess.run(
        [sys.executable, CLIENT, "--url", f"http://{server.rest_address}", *arguments],
        capture_output=True,
        text=True,
        env={**os.environ, "no_proxy": "127.0.0.1"},
        timeout=PATIENCE,
    )


def episode_length(pushes_left):
    env = gym.make("CartPole-v1")
    env.reset(seed=0)
    steps = 1
    while not env.step(int(steps > pushes_left))[2]:
        steps += 1
    return steps


def test_the_client_carries_state_and_reward(server):
    # Without either of them, the model would push left for ever.
    assert episode_length(3) != episode_length(500)
    result = run_client(server, "--model", "recurrent", "--keep", "0", "2")
    assert result.stdout == f"Return: {episode_length(3)}\n"


def test_the_client_shows_the_servers_refusal(server):
    result = run_client(server, "--model", "recurrent")
    assert result.returncode == 1
    assert "expected [-1, 2]" in result.stderr
