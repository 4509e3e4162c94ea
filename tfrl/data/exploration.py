"""How a policy chooses the actions of a rollout, on any kind of env."""

from collections.abc import Callable

import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.leaves import MASK
from tfrl.networks.policy import PolicyNetwork
from tfrl.seeds import derive_seed
from tfrl.types import Tensors
from tfrl.variables import RandomStream, own_variable


class Explorer:
    """While `warming_up()` is true, actions are uniformly random. Each `stream` has its own noise.

    For an algorithm that learns from whole episodes, each env plays one from its reset and then
    stands still, so its rollouts have one more step.
    """

    def __init__(
        self,
        config: Config,
        policy: PolicyNetwork,
        warming_up: Callable[[], tf.Tensor] | None = None,
        stream: tuple[int, ...] = (),
    ) -> None:
        self.policy, self.settings, self._warming_up = policy, config.algorithm, warming_up
        self.steps = config.algorithm.rollout_steps + config.algorithm.whole_episodes
        self.count, self.run = config.env.count * policy.spaces.rows, config.run
        self.random = RandomStream(derive_seed(config.run.seed, "actions", *stream))
        self._held_steps = config.algorithm.steps_of_a_draw
        self.held: dict[str, tf.Variable] = {}  # the last step's noise, if it may last longer
        if self._held_steps > 1:
            first = policy.codec.draw_noise([self.count], self.random.take()[0])
            self.held["noise"] = own_variable(first)

    def draw(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The noise `[T, B, size]` of a whole rollout, and a seed for each of its steps."""
        seeds = self.random.take(self.steps + 1)
        noise = self.policy.codec.draw_noise([self.steps, self.count], seeds[-1])
        if self.held:
            noise = self._hold(noise, seeds[-1] + tf.constant([2, 0]))
        if self._warming_up:
            noise = tf.where(self._warming_up(), self.policy.codec.uniform_outputs(noise), noise)
        return noise, seeds[:-1]

    def act(
        self, inputs: Tensors, memory: Tensors, noise: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        """The action, the head's outputs and the new memory."""
        head, codec = self.policy.head, self.policy.codec
        outputs, memory = self.policy.step(inputs, memory, noisy=True)
        explored = head.explore(outputs, noise, seed)
        if self._warming_up:
            explored = tf.where(self._warming_up(), noise, explored)
        return codec.choose(explored, inputs.get(MASK)), outputs, memory

    def log_prob(self, outputs: tf.Tensor, inputs: Tensors, action: tf.Tensor) -> tf.Tensor:
        """Zeros, for an algorithm that does not read it."""
        if not self.settings.reads_behaviour_log_prob:
            return tf.zeros(action.shape[:-1])
        return self.policy.head.distribution(outputs, inputs.get(MASK)).log_prob(action)

    def _hold(self, noise: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """An env moves on to its next draw at one step in `held_noise_steps`, on average."""
        moves_on = tf.random.stateless_uniform(noise.shape[:2], seed) < 1 / self._held_steps
        draws = tf.concat([self.held["noise"][None], noise], axis=0)
        rows = tf.cumsum(tf.cast(moves_on, tf.int32)) * self.count + tf.range(self.count)
        noise = tf.gather(tf.reshape(draws, [-1, noise.shape[-1]]), rows)
        self.held["noise"].assign(noise[-1])
        return noise
