"""The one collect loop, for every algorithm and every kind of env."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.data.rollout import Rollout
from tfrl.envs.steps import RESET, TERMINATED, TRUNCATED
from tfrl.envs.vector.interface import VectorEnv
from tfrl.graphs import repeat
from tfrl.networks.actor_critic import ActorCritic
from tfrl.networks.distributions import draw_noise
from tfrl.networks.policy import PolicyNetwork
from tfrl.seeds import derive_seed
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
    parameters: tf.Tensor
    action: tf.Tensor
    reward: tf.Tensor
    status: tf.Tensor


# The carry, the records so far, and which envs are still active if that is tracked.
_Loop = tuple[_Carry, _Record, list[tf.Tensor]]


class Collector:
    """Plays a network in some envs.

    With `whole_episodes`, each env plays one episode from its reset and then stands still. While
    `warming_up()` is true, actions are uniformly random.
    """

    def __init__(
        self,
        config: Config,
        env: VectorEnv,
        network: PolicyNetwork | ActorCritic,
        *,
        stream: tuple[int, ...] = (),
        whole_episodes: bool = False,
        warming_up: Callable[[], tf.Tensor] | None = None,
    ) -> None:
        self.env = env
        self._network, self._policy = network, network.policy
        self._gamma = config.algorithm.gamma
        self._steps = config.algorithm.rollout_steps + whole_episodes
        self._whole_episodes = whole_episodes
        self._warming_up = warming_up
        self._records_log_probs = config.algorithm.reads_behaviour_log_prob
        self._random = RandomStream(derive_seed(config.run.seed, "actions", *stream))
        tracks_return = config.algorithm.normalize_rewards
        start = _Carry(
            self._policy.initial_inputs(env.count),
            network.initial_memory(env.count),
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
        if not self._records_log_probs:
            return rollout
        behaviour = self._policy.distribution(records.parameters, rollout.acted_on)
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
        noise = draw_noise(codec, [self._steps, count], seeds[-1])
        like = _Record(
            carry.inputs,
            carry.running_return,
            parameters=tf.zeros([count, self._policy.parameter_size]),
            action=tf.zeros([count, codec.size]),
            reward=tf.zeros([count]),
            status=tf.zeros([count], tf.uint8),
        )
        arrays = tf.nest.map_structure(
            lambda x: tf.TensorArray(x.dtype, self._steps, element_shape=x.shape), like
        )

        def step(t: tf.Tensor, state: _Loop) -> _Loop:
            carry, arrays, active = state
            own_noise = {name: tf.gather(values, t) for name, values in noise.items()}
            carry, record = self._step(carry, own_noise, tf.gather(seeds, t), *active)
            arrays = tf.nest.map_structure(lambda array, x: array.write(t, x), arrays, record)
            return carry, arrays, [flags & ~_ends(record.status) for flags in active]

        active = [tf.ones([count], tf.bool)] if self._whole_episodes else []
        any_active = (lambda state: tf.reduce_any(state[2])) if active else None
        carry, arrays, _ = repeat(self._steps, step, (carry, arrays, active), as_long_as=any_active)
        return carry, tf.nest.map_structure(
            lambda array, x: tf.ensure_shape(array.stack(), [self._steps, *x.shape]), arrays, like
        )

    def _step(
        self, carry: _Carry, noise: Tensors, seed: tf.Tensor, active: tf.Tensor | None = None
    ) -> tuple[_Carry, _Record]:
        parameters, memory = self._network.call(carry.inputs, memory=carry.memory, noisy=True)
        distribution = self._policy.distribution(parameters, carry.inputs)
        action = distribution.act(noise)
        if self._warming_up:
            action = tf.where(self._warming_up(), distribution.act_uniformly(noise), action)

        inputs, reward, status = self.env.step(self._policy.codec.to_env(action), seed, active)
        was_reset = status == RESET
        inputs |= self._policy.context(action, reward, was_reset)
        running_return = {
            name: tf.where(was_reset, 0.0, self._gamma * total + reward)
            for name, total in carry.running_return.items()
        }
        record = _Record(inputs, running_return, parameters, action, reward, status)
        return _Carry(inputs, memory, running_return), record


def _ends(status: tf.Tensor) -> tf.Tensor:
    return (status == TERMINATED) | (status == TRUNCATED)


def _last_step(status: tf.Tensor) -> tf.Tensor:
    """For each env, the step that ended its one episode: step 0 if a restart left it unfinished."""
    return tf.argmax(tf.cast(_ends(status), tf.int32), axis=0, output_type=tf.int32)
