"""The one collect loop, for every algorithm and every kind of env."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.data.rollout import Rollout
from tfrl.envs.steps import RESET, TERMINATED, TRUNCATED
from tfrl.envs.vector.interface import VectorEnv
from tfrl.graphs import repeat
from tfrl.networks.policy import PolicyNetwork
from tfrl.seeds import derive_seed
from tfrl.spaces import MASK
from tfrl.types import State, Tensors
from tfrl.variables import RandomStream, assign_all, own_variable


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


class Collector:
    """Plays a policy in some envs.

    For an algorithm that learns from whole episodes, each env plays one from its reset and then
    stands still. While `warming_up()` is true, actions are uniformly random.
    """

    def __init__(
        self,
        config: Config,
        env: VectorEnv,
        policy: PolicyNetwork,
        warming_up: Callable[[], tf.Tensor] | None = None,
        stream: tuple[int, ...] = (),
    ) -> None:
        self.env, self._policy, self._settings = env, policy, config.algorithm
        self.take_episodes, self.close = env.take_episodes, env.close
        self._whole_episodes = config.algorithm.whole_episodes
        self._steps = config.algorithm.rollout_steps + self._whole_episodes
        self._warming_up = warming_up
        self._random = RandomStream(derive_seed(config.run.seed, "actions", *stream))
        tracks_return = config.algorithm.normalize_rewards
        start = _Carry(
            policy.initial_inputs(env.count),
            policy.initial_memory(env.count),
            {"value": tf.zeros([env.count])} if tracks_return else {},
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
        valid = records.status != RESET
        if self._whole_episodes:
            valid &= tf.range(self._steps)[:, None] <= _last_step(records.status)
        # An env that was restarted leaves an episode with no end: treat that as a time limit.
        cut_short = valid & tf.concat([~valid[1:], tf.zeros_like(valid[:1])], axis=0)
        rollout = Rollout(
            inputs=inputs,
            memory=start.memory,
            action=records.action,
            behaviour_log_prob=tf.zeros_like(records.reward),
            reward=records.reward,
            running_return=records.running_return.get("value", tf.zeros_like(records.reward)),
            terminated=records.status == TERMINATED,
            truncated=(records.status == TRUNCATED) | (cut_short & (records.status != TERMINATED)),
            valid=valid,
        )
        if not self._settings.reads_behaviour_log_prob:
            return rollout
        behaviour = self._policy.head.distribution(records.outputs, rollout.acted_on.get(MASK))
        return rollout._replace(behaviour_log_prob=behaviour.log_prob(records.action))

    def state(self) -> State:
        return self._own_state() | {"env": self.env.state()}

    def restore(self, state: State) -> bool:
        """Whether the envs came back exactly. If not, their next step is a reset step."""
        assign_all(self._own_state(), state)
        return self.env.restore(state["env"])

    def _own_state(self) -> State:
        return self._carry._asdict() | {"random": self._random.counter}

    def _play(self, carry: _Carry) -> tuple[_Carry, _Record]:
        seeds = self._random.take(self._steps + 1)
        count, codec = self.env.count, self._policy.codec
        noise = codec.draw_noise([self._steps, count], seeds[-1])
        like = _Record(
            carry.inputs,
            carry.running_return,
            outputs=tf.zeros([count, self._policy.output_size]),
            action=tf.zeros([count, codec.size]),
            reward=tf.zeros([count]),
            status=tf.zeros([count], tf.uint8),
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
        head, codec = self._policy.head, self._policy.codec
        outputs, memory = self._policy.step(carry.inputs, carry.memory, noisy=True)
        explored = head.explore(outputs, noise, seed)
        if self._warming_up:
            explored = tf.where(self._warming_up(), codec.uniform_outputs(noise), explored)
        action = codec.choose(explored, carry.inputs.get(MASK))

        inputs, reward, status = self.env.step(codec.to_env(action), seed, active)
        was_reset = status == RESET
        inputs |= self._policy.context(action, reward, was_reset)
        running_return = {
            name: tf.where(was_reset, 0.0, self._settings.gamma * total + reward)
            for name, total in carry.running_return.items()
        }
        record = _Record(inputs, running_return, outputs, action, reward, status)
        return _Carry(inputs, memory, running_return), record


def _ends(status: tf.Tensor) -> tf.Tensor:
    return (status == TERMINATED) | (status == TRUNCATED)


def _last_step(status: tf.Tensor) -> tf.Tensor:
    """For each env, the step that ended its one episode: step 0 if a restart left it unfinished."""
    return tf.argmax(tf.cast(_ends(status), tf.int32), axis=0, output_type=tf.int32)
