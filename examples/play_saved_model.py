"""Score exported policies with TensorFlow and Gymnasium alone. This never imports tfrl.

    python examples/play_saved_model.py saved_models/cartpole/1

It prints one line of JSON for each model. It takes an env whose observation and action are each
one array; a Dict or Tuple would need one input or output for each leaf.
"""

import argparse
import json
from pathlib import Path

import gymnasium
import numpy as np
import tensorflow as tf


def play(model: Path, episodes: int, seed: int) -> np.ndarray:
    """The returns of some episodes, played side by side."""
    metadata = json.loads((model / "assets.extra" / "tfrl.json").read_text())
    recorded = metadata.get("eval_env", metadata["env"])
    envs = gymnasium.make_vec(
        recorded["id"],
        episodes,
        "sync",
        max_episode_steps=recorded["max_episode_steps"],
        **recorded["kwargs"],
    )
    # The one wrapper that tfrl's presets use hides some entries of the observation.
    kept = slice(None)
    for wrapper in recorded["wrappers"]:
        kept = wrapper["tfrl.envs.wrappers:KeepEntries"]["indices"]

    loaded = tf.saved_model.load(str(model))
    act = loaded.signatures["serving_default"]
    specs = act.structured_input_signature[1]
    inputs = {name: np.zeros((episodes, *spec.shape[1:])) for name, spec in specs.items()}
    observation, _ = envs.reset(seed=seed)
    returns, playing = np.zeros(episodes), np.ones(episodes, bool)
    while playing.any():
        inputs["observation"] = observation[..., kept]
        outputs = act(**{name: tf.cast(inputs[name], spec.dtype) for name, spec in specs.items()})
        observation, reward, terminated, truncated, _ = envs.step(outputs["action"].numpy())
        inputs |= {"state": outputs.get("next_state"), "previous_reward": reward}
        returns += reward * playing
        playing &= ~(terminated | truncated)
    envs.close()
    return returns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path, help="version folders, such as MODEL/1")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=10_000, help="the first episode's seed")
    options = parser.parse_args()
    for model in options.models:
        returns = play(model, options.episodes, options.seed)
        print(json.dumps({"model": str(model), "mean_return": returns.mean()}), flush=True)


if __name__ == "__main__":
    main()
