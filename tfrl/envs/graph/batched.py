"""A graph env's rules, with the time limit, the resets and the episode totals added."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrl.config.sections import EnvSettings
from tfrl.envs.graph.interface import GraphEnv
from tfrl.envs.probe import EnvFacts
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED
from tfrl.errors import RunError
from tfrl.leaves import MASK
from tfrl.metrics import Sums
from tfrl.types import State, Tensors
from tfrl.variables import assign_all, own_variable


class TimeStep(NamedTuple):
    inputs: Tensors  # observation packs and any mask, [B, ...]
    reward: tf.Tensor  # float32 [B]
    status: tf.Tensor  # int32 [B]: RUNNING, TERMINATED, TRUNCATED or RESET


class BatchedGraphEnv:
    """Envs that are not `active` report a reset step."""

    def __init__(self, rules: GraphEnv, settings: EnvSettings, facts: EnvFacts) -> None:
        spaces, count = self.spaces, self.count = facts.spaces, settings.count
        self._rules, self._settings, self._time_limit = rules, settings, facts.time_limit
        self._example = rules.reset(count, tf.zeros([2], tf.int32))
        self._state = [own_variable(leaf) for leaf in tf.nest.flatten(self._example)]
        self._over = own_variable(tf.ones([count], tf.bool))
        self._returns = own_variable(tf.zeros([count]))
        self._lengths = own_variable(tf.zeros([count], tf.int64))
        self._checked = [leaf.name for leaf in spaces.inputs if leaf.is_float or leaf.name == MASK]
        # For each env: episodes, returns, lengths, and the faults of each checked input.
        self._totals = own_variable(tf.zeros([3 + len(self._checked), count]))

    def step(self, actions: Tensors, seed: tf.Tensor, active: tf.Tensor | None = None) -> TimeStep:
        before = [
            tf.cast(variable.read_value(), like.dtype)
            for variable, like in zip(self._state, tf.nest.flatten(self._example), strict=True)
        ]
        resets = self._over.read_value()
        stepped, reward, terminated = self._rules.step(
            tf.nest.pack_sequence_as(self._example, before),
            self.spaces.nest_actions(actions),
            seed + tf.constant([1, 0]),
        )
        fresh = self._rules.reset(self.count, seed + tf.constant([2, 0]))
        state = tf.nest.map_structure(lambda new, old: _by_env(resets, new, old), fresh, stepped)
        for variable, leaf in zip(self._state, tf.nest.flatten(state), strict=True):
            variable.assign(tf.cast(leaf, variable.dtype))

        reward = tf.where(resets, 0.0, tf.cast(reward, tf.float32))
        returns = tf.where(resets, 0.0, self._returns + reward)
        lengths = tf.where(resets, tf.zeros_like(self._lengths), self._lengths + 1)
        truncated = lengths >= (self._time_limit or tf.int64.max)
        ended = ~resets & (terminated | truncated)
        self._returns.assign(returns)
        self._lengths.assign(lengths)
        self._over.assign(ended if active is None else ended | ~active)

        inputs, faults = self._observe(state, ended)
        counted = tf.cast(ended, tf.float32)
        lengths = tf.cast(lengths, tf.float32)
        self._totals.assign_add(tf.stack([counted, counted * returns, counted * lengths, *faults]))
        if self._settings.delay_rewards:
            reward = tf.where(ended, returns, 0.0)
        status = tf.where(terminated, TERMINATED, tf.where(truncated, TRUNCATED, RUNNING))
        return TimeStep(inputs, reward, tf.where(resets, RESET, status))

    def take_episodes(self) -> Sums:
        totals = self._totals.numpy()
        self._totals.assign(tf.zeros_like(totals))
        faults = dict(zip(self._checked, totals[3:], strict=True))
        for field, rows in (faults | {"reward": ~np.isfinite(totals[1])}).items():
            if rows.any():
                problem = "allows no action" if field == MASK else "holds NaN or infinity"
                raise RunError(f"Env {rows.argmax()} of {self._settings.id}: '{field}' {problem}.")
        count, total_return, total_length = totals[:3].sum(axis=1, dtype=float).tolist()
        return {"episode/return": (total_return, count), "episode/length": (total_length, count)}

    def state(self) -> State:
        leaves = {str(index): variable for index, variable in enumerate(self._state)}
        episodes = {"over": self._over, "returns": self._returns, "lengths": self._lengths}
        return {"state": leaves} | episodes

    def restore(self, state: State) -> bool:
        assign_all(self.state(), state)
        return True

    def interrupt(self) -> None:
        pass

    def close(self) -> None:
        pass

    def _observe(self, state: tf.Tensor, ended: tf.Tensor) -> tuple[Tensors, list[tf.Tensor]]:
        """The policy's inputs and, for each checked one, 1.0 for the envs that are at fault."""
        observation = self._rules.observe(state)
        inputs = {
            leaf.name: tf.cast(
                tf.reshape(leaf.pick(observation), [self.count, *leaf.shape]), leaf.stored_dtype
            )
            for leaf in self.spaces.inputs
        }
        faults = []
        for name in self._checked:
            flat = tf.reshape(inputs[name], [self.count, -1])
            if name == MASK:
                parts = tf.split(tf.cast(flat, tf.bool), self.spaces.mask_parts, axis=1)
                empty = ~tf.reduce_all([tf.reduce_any(part, axis=1) for part in parts], axis=0)
                inputs[MASK] = _by_env(empty, tf.ones_like(flat), flat)
                faults.append(empty & ~ended)
            else:
                faults.append(~tf.reduce_all(tf.math.is_finite(flat), axis=1))
        for pack in self.spaces.packs:
            if not pack.is_lone:
                rows = [tf.reshape(inputs.pop(leaf.name), [self.count, -1]) for leaf in pack.leaves]
                inputs[pack.name] = tf.concat(rows, axis=1)
        return inputs, [tf.cast(fault, tf.float32) for fault in faults]


def _by_env(condition: tf.Tensor, if_true: tf.Tensor, if_false: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.reshape(condition, [-1] + [1] * (if_true.shape.rank - 1)), if_true, if_false)
