"""The collect loop for envs in TensorFlow, which stays on the device."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfrl.data.exploration import Explorer
from tfrl.data.rollout import Rollout
from tfrl.envs.calls import EnvCall
from tfrl.envs.graph.batched import BatchedGraphEnv
from tfrl.envs.steps import RESET, TERMINATED, TRUNCATED
from tfrl.graphs import repeat
from tfrl.types import State, Tensors
from tfrl.variables import assign_all, own_variable


class _Carry(NamedTuple):
    """What one step hands to the next, and one rollout to the next."""

    inputs: Tensors
    memory: Tensors
    running_return: Tensors  # empty unless rewards are normalised


class _Record(NamedTuple):
    """What is kept of one step."""

    inputs: Tensors
    running_return: Tensors
    outputs: tf.Tensor
    action: tf.Tensor
    reward: tf.Tensor
    status: tf.Tensor


# The carry, the records so far, and which envs are still active if that is tracked.
_Loop = tuple[_Carry, _Record, list[tf.Tensor]]


class GraphCollector:
    def __init__(self, explorer: Explorer, env: BatchedGraphEnv) -> None:
        self._explorer, self._policy, self.env = explorer, explorer.policy, env
        self.take_episodes, self.close = env.take_episodes, env.close
        self._steps, self._whole_episodes = explorer.steps, explorer.settings.whole_episodes
        start = _Carry(
            self._policy.initial_inputs(env.count),
            self._policy.initial_memory(env.count),
            {"value": tf.zeros([env.count])} if explorer.settings.normalize_rewards else {},
        )
        self._carry = tf.nest.map_structure(own_variable, start)

    def collect(self) -> Rollout:
        start = tf.nest.map_structure(tf.convert_to_tensor, self._carry)
        end, records = self._play(start)
        tf.nest.map_structure(lambda variable, value: variable.assign(value), self._carry, end)

        inputs = {
            name: tf.concat([start.inputs[name][None], rows], axis=0)
            for name, rows in records.inputs.items()
        }
        status = records.status
        if self._whole_episodes:  # the loop may have ended early, and left zeros
            last_step = tf.argmax(tf.cast(_ends(status), tf.int32), axis=0, output_type=tf.int32)
            status = tf.where(tf.range(self._steps)[:, None] <= last_step, status, RESET)
        acted_on = {name: rows[:-1] for name, rows in inputs.items()}
        log_prob = self._explorer.log_prob(records.outputs, acted_on, records.action)
        running_return = records.running_return.get("value", tf.zeros_like(records.reward))
        steps = records.action, log_prob, records.reward, running_return
        return Rollout.of(inputs, start.memory, *steps, status=status)

    def call_envs(self, call: EnvCall) -> list[Any]:
        raise NotImplementedError("a graph env's rules are compiled")

    def state(self) -> State:
        return self._own_state() | {"env": self.env.state()}

    def restore(self, state: State) -> bool:
        """Whether the envs came back exactly. If not, their next step is a reset step."""
        assign_all(self._own_state(), state)
        return self.env.restore(state["env"])

    def _own_state(self) -> State:
        return (
            self._carry._asdict() | self._explorer.held | {"random": self._explorer.random.counter}
        )

    def _play(self, carry: _Carry) -> tuple[_Carry, _Record]:
        noise, seeds = self._explorer.draw()
        count, codec = self.env.count, self._policy.codec
        like = _Record(
            carry.inputs,
            carry.running_return,
            outputs=tf.zeros([count, self._policy.output_size]),
            action=tf.zeros([count, codec.size]),
            reward=tf.zeros([count]),
            status=tf.zeros([count], tf.int32),
        )
        arrays = tf.nest.map_structure(
            lambda x: tf.TensorArray(x.dtype, self._steps, element_shape=x.shape), like
        )

        def step(t: tf.Tensor, state: _Loop) -> _Loop:
            carry, arrays, active = state
            carry, record = self._step(carry, tf.gather(noise, t), tf.gather(seeds, t), *active)
            arrays = tf.nest.map_structure(lambda array, x: array.write(t, x), arrays, record)
            return carry, arrays, [flags & ~_ends(record.status) for flags in active]

        active = [tf.ones([count], tf.bool)] if self._whole_episodes else []
        any_active = (lambda state: tf.reduce_any(state[2])) if active else None
        carry, arrays, _ = repeat(self._steps, step, (carry, arrays, active), as_long_as=any_active)
        return carry, tf.nest.map_structure(
            lambda array, x: tf.ensure_shape(array.stack(), [self._steps, *x.shape]), arrays, like
        )

    def _step(
        self, carry: _Carry, noise: tf.Tensor, seed: tf.Tensor, active: tf.Tensor | None = None
    ) -> tuple[_Carry, _Record]:
        action, outputs, memory = self._explorer.act(carry.inputs, carry.memory, noise, seed)
        inputs, reward, status = self.env.step(self._policy.codec.to_env(action), seed, active)
        was_reset = status == RESET
        inputs |= self._policy.context(action, reward, was_reset)
        running_return = {
            name: tf.where(was_reset, 0.0, self._explorer.settings.gamma * total + reward)
            for name, total in carry.running_return.items()
        }
        record = _Record(inputs, running_return, outputs, action, reward, status)
        return _Carry(inputs, memory, running_return), record


def _ends(status: tf.Tensor) -> tf.Tensor:
    return (status == TERMINATED) | (status == TRUNCATED)
