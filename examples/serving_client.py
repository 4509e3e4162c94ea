"""Play one Gymnasium episode through the REST API of `tfrl serve` or TensorFlow Serving.

    tfrl serve saved_models
    python examples/serving_client.py --model cartpole
    python examples/serving_client.py --model cartpole-memory --keep 0 2

The server remembers nothing between requests. A policy's memory travels with the client, which
sends each reply's `next_state` back as the next request's `state`.
"""

import argparse
import json
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from urllib.request import urlopen

import gymnasium as gym
import numpy as np


def call(url: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
    data = None if body is None else json.dumps(body).encode()
    try:
        with urlopen(url, data, timeout=30) as reply:
            return json.load(reply)
    except HTTPError as error:
        raise SystemExit(f"The server answered {error.code}: {error.read().decode()}") from None
    except URLError as error:
        raise SystemExit(f"Cannot reach {url}: {error.reason}. Is the server running?") from None


def play(base: str, env: gym.Env, keep: list[int] | None, seed: int) -> float:
    metadata = call(f"{base}/metadata")
    inputs = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]

    row: dict[str, Any] = {}
    if "state" in inputs:
        # Zeros start an episode.
        row["state"] = [0.0] * int(inputs["state"]["tensor_shape"]["dim"][1]["size"])
    observation, info = env.reset(seed=seed)
    reward, total, ended = 0.0, 0.0, False
    while not ended:
        row["observation"] = np.asarray(observation if keep is None else observation[keep]).tolist()
        if "previous_reward" in inputs:
            row["previous_reward"] = float(reward)
        if "action_mask" in inputs:
            row["action_mask"] = np.asarray(info["action_mask"], bool).tolist()

        [prediction] = call(f"{base}:predict", {"instances": [row]})["predictions"]
        # A lone output comes bare, and several come by name.
        if "state" in inputs:
            action, row["state"] = prediction["action"], prediction["next_state"]
        else:
            action = prediction

        action = np.asarray(action, env.action_space.dtype)[()]
        observation, reward, terminated, truncated, info = env.step(action)
        total += float(reward)
        ended = terminated or truncated
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--url", default="http://127.0.0.1:8501", help="the REST address")
    parser.add_argument("--model", default="cartpole", help="the model's name")
    parser.add_argument("--env", default="CartPole-v1", help="a Gymnasium id")
    parser.add_argument(
        "--keep", type=int, nargs="+", metavar="INDEX", help="send only these observation entries"
    )
    parser.add_argument("--seed", type=int, default=0, help="the episode's seed")
    arguments = parser.parse_args()

    base = f"{arguments.url.rstrip('/')}/v1/models/{quote(arguments.model)}"
    with gym.make(arguments.env) as env:
        print(f"Return: {play(base, env, arguments.keep, arguments.seed):g}")


if __name__ == "__main__":
    main()
