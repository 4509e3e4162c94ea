"""Gymnasium envs behind a TensorFlow op."""

import numpy as np
import tensorflow as tf

from tfrl.envs.steps import RESET, EnvGroup
from tfrl.envs.vector.interface import TimeStep
from tfrl.metrics import HostMetrics, Sums
from tfrl.runtime import keep_thread_state
from tfrl.spaces import Spaces
from tfrl.types import State, Tensors


class HostEnv:
    def __init__(self, group: EnvGroup, spaces: Spaces, count: int, delay_rewards: bool) -> None:
        self.spaces = spaces
        self.count = count
        self._group = group
        self._delay_rewards = delay_rewards
        self._returns = np.zeros(count)
        self._action_names = [leaf.name for leaf in spaces.actions]
        self._steps = 0
        self._starts = np.zeros(count, np.int64)  # the step at which each episode began
        self._episodes = HostMetrics()
        self._failure: Exception | None = None

    def step(self, actions: Tensors, seed: tf.Tensor, active: tf.Tensor | None = None) -> TimeStep:
        arguments = [actions[leaf.name] for leaf in self.spaces.actions]
        leaves = self.spaces.inputs
        with tf.device("/CPU:0"):
            *inputs, outcome = tf.numpy_function(
                self._step,
                arguments if active is None else [*arguments, active],
                [*(leaf.stored_dtype for leaf in leaves), tf.float32],
            )
        for leaf, tensor in zip(leaves, inputs, strict=True):
            tensor.set_shape([self.count, *leaf.shape])
        outcome.set_shape([2, self.count])
        reward, status = tf.unstack(outcome)
        named = {leaf.name: tensor for leaf, tensor in zip(leaves, inputs, strict=True)}
        return TimeStep(named, reward, tf.cast(status, tf.uint8))

    def take_episodes(self) -> Sums:
        if self._failure is not None:
            raise self._failure
        return self._episodes.take()

    def state(self) -> State:
        envs = {str(row): state for row, state in enumerate(self._group.state())}
        return {"returns": self._returns, "lengths": self._steps - self._starts, "envs": envs}

    def restore(self, state: State) -> bool:
        self._returns[:], self._starts[:] = state["returns"], self._steps - state["lengths"]
        return self._group.restore([state["envs"][str(row)] for row in range(self.count)])

    def interrupt(self) -> None:
        self._failure = InterruptedError("the run is stopping")

    def close(self) -> None:
        self._group.close()

    def _step(self, *arrays: np.ndarray) -> list[np.ndarray]:
        if self._failure is not None:
            raise self._failure
        keep_thread_state()
        names = self._action_names
        actions = {name: array.copy() for name, array in zip(names, arrays, strict=False)}
        try:
            inputs, reward, status, final_infos = self._group.step(actions, *arrays[len(names) :])
        except Exception as error:
            # TensorFlow keeps only the text of an exception; `take_episodes` raises the original.
            self._failure = error
            raise
        self._returns += reward
        self._steps += 1
        if self._delay_rewards:
            reward = np.zeros_like(reward)
        for row in status.nonzero()[0].tolist():
            if status[row] != RESET:
                length = self._steps - self._starts.item(row)
                self._episodes.add(
                    {"return": self._returns.item(row), "length": length}, "episode/"
                )
                if self._delay_rewards:
                    reward[row] = self._returns[row]
            self._returns[row], self._starts[row] = 0.0, self._steps
        for info in final_infos:
            self._episodes.add(info, "info/")
        # TensorFlow takes longer over each returned array than a fast env does over a step.
        return [*inputs.values(), np.array((reward, status), np.float32)]
