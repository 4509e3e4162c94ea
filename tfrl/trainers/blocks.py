"""Updates on sampled batches. They run in blocks of one size, so that they compile once."""

import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.data.minibatches import pick
from tfrl.data.pipelines import Feed
from tfrl.data.transitions import Steps, Transitions, Window
from tfrl.errors import InputError, RunError
from tfrl.graphs import graph_function, repeat
from tfrl.learning.agent import Agent
from tfrl.planning.plan import Plan
from tfrl.programs import Program
from tfrl.runtime import keep_freed_memory
from tfrl.types import Tensors

_MOST_UPDATES = 32
_MOST_BYTES = 2**27
_MOST_BYTES_ON_A_GPU = 2**24  # so that there is a next one to copy while one runs


def largest_block(plan: Plan) -> int:
    config = plan.config
    settings: Any = config.algorithm
    batch = 2 * settings.rows_in_batch(config.network) * plan.facts.spaces.step_bytes
    fitting = (_MOST_BYTES if config.run.is_on_cpu else _MOST_BYTES_ON_A_GPU) // batch
    return max(min(fitting, _MOST_UPDATES), 1)


class BlockUpdates:
    """`steps` are like those that will be sampled."""

    def __init__(self, plan: Plan, agent: Agent, steps: Steps, size: int) -> None:
        keep_freed_memory()
        settings: Any = plan.config.algorithm
        self._agent, self._settings, self.size = agent, settings, size
        self._is_prioritized = getattr(settings, "prioritized", False)
        window, device = Window.of(plan.config), plan.config.run.device_names[0]
        batch = window.cut(steps, np.zeros((1, settings.batch_size // window.learnt), int))
        like = tf.nest.map_structure(lambda x: tf.TensorSpec([size, *x.shape[1:]], x.dtype), batch)
        feed = self._feed = Feed(like, device)
        update = graph_function(self._update_each, jit=plan.config.run.jit)

        def update_next() -> Tensors:
            block = feed.iterator.get_next()
            with tf.device(device):
                return {"errors": update(block)}

        try:
            self._learn, self.close = Program(update_next, jit=False), feed.close
        except BaseException:
            feed.close()
            raise

    def run(
        self, blocks: int, sample: Callable[[tuple[int, int]], Transitions]
    ) -> Iterator[np.ndarray]:
        """The TD errors of each block, for as long as they are finite.

        A block is sampled and copied while the one before it runs, unless its priorities depend on
        that one.
        """
        ordered, ahead = 0, 0 if self._is_prioritized else 1
        for index in range(blocks):
            while ordered < min(index + 1 + ahead, blocks):
                self._feed.put(lambda: sample((self.size, self._settings.batch_size)))
                ordered += 1
            errors = self._learn()["errors"]
            if not np.isfinite(errors).all():
                if self._agent.metrics.is_finite():  # or the loop names the metric
                    raise RunError("The TD errors became NaN or infinite.")
                return
            yield errors

    def _update_each(self, block: Transitions) -> tf.Tensor:
        agent, settings = self._agent, self._settings
        discounts = [settings.gamma**step for step in range(settings.n_steps)]

        def update(index: tf.Tensor, errors: tf.TensorArray) -> tf.TensorArray:
            batch = pick(block, index)
            reward = tf.reduce_sum(agent.rewards(batch.reward) * discounts, axis=1)
            batch = batch._replace(reward=reward)
            errors = errors.write(index, self._checked(agent.update(batch), batch))
            if settings.is_offline:
                agent.counters.steps.assign_add(1)
            return errors

        return repeat(self.size, update, tf.TensorArray(tf.float32, self.size)).stack()

    def _checked(self, errors: Any, batch: Transitions) -> tf.Tensor:
        if errors is None and not self._is_prioritized:
            return tf.zeros_like(batch.reward)
        if getattr(errors, "shape", None) != batch.reward.shape:
            found = f"shape {errors.shape}" if tf.is_tensor(errors) else reprlib.repr(errors)
            raise InputError(
                f"The update of '{self._settings.name}' gave {found}; expected TD errors of shape "
                f"{batch.reward.shape}, which only algorithm.prioritized needs, or None."
            )
        return tf.abs(errors)
