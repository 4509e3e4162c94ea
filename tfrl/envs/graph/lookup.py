"""Finding the graph form of a Gymnasium env."""

import gymnasium as gym
from gymnasium.envs import classic_control

from tfrl.envs.graph.interface import GraphEnv
from tfrl.errors import InputError

_BUILT_IN = {
    classic_control.AcrobotEnv: "Acrobot",
    classic_control.CartPoleEnv: "CartPole",
    classic_control.Continuous_MountainCarEnv: "MountainCarContinuous",
    classic_control.MountainCarEnv: "MountainCar",
    classic_control.PendulumEnv: "Pendulum",
}
_HARMLESS = gym.wrappers.TimeLimit | gym.wrappers.OrderEnforcing | gym.wrappers.PassiveEnvChecker


def check_graph_form(env: gym.Env, name: str) -> None:
    """Refuse an env that has no graph form, without importing TensorFlow."""
    while isinstance(env, gym.Wrapper):
        if not isinstance(env, _HARMLESS):
            raise InputError(
                f"env.backend is graph, which cannot run the wrapper {type(env).__name__}. "
                "Remove the wrapper, or set env.backend to auto."
            )
        env = env.env
    if type(env) not in _BUILT_IN and not hasattr(env, "graph_form"):
        raise InputError(
            f"env.backend is graph, but {name} has no graph form. Those of "
            f"{', '.join(_BUILT_IN.values())} are built in. Write a tfrl.GraphEnv for it, "
            "or set env.backend to auto."
        )


def graph_form(env: gym.Env) -> GraphEnv:
    real = env.unwrapped
    if hasattr(real, "graph_form"):
        return real.graph_form()
    from tfrl.envs.graph import classic

    return getattr(classic, _BUILT_IN[type(real)])(real)
