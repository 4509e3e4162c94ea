"""A learner, with what happens around the update of every algorithm."""

import functools
import re
from typing import Any, NamedTuple, NoReturn

import keras
import tensorflow as tf

from tfrl.blame import blamed_on, is_built_in
from tfrl.config.settings import Config
from tfrl.data.rollout import Rollout
from tfrl.errors import InputError
from tfrl.learning import schedules
from tfrl.learning.counters import Counters, GraphMetrics
from tfrl.learning.learner import Context, Learner
from tfrl.learning.optimizer import Optimizer
from tfrl.learning.replicas import Gradients, Replicas
from tfrl.networks.layers import NoisyDense
from tfrl.networks.normalizers import Moments, RewardNormalizer
from tfrl.networks.policy import PolicyNetwork
from tfrl.seeds import derive_seed
from tfrl.spaces import Spaces
from tfrl.types import State, Tensors
from tfrl.variables import RandomStream, named_variables, own_variable

_STATEFUL_RANDOM = re.compile(
    "Random(Uniform|StandardNormal|Shuffle|Gamma|Poisson)|TruncatedNormal|Multinomial"
)


class NormalizerUpdate(NamedTuple):
    """What a rollout adds to the normalisers and to the step count."""

    observations: dict[str, Moments]
    returns: Moments
    largest_reward: tf.Tensor
    steps: tf.Tensor


def make_policy(config: Config, spaces: Spaces) -> PolicyNetwork:
    culprit = f"The make_policy of '{config.algorithm.name}'"
    with blamed_on(culprit):
        policy = config.algorithm.learner_class().make_policy(config, spaces)
    if not isinstance(policy, PolicyNetwork):
        raise InputError(f"{culprit} gave a {type(policy).__name__}, not an extend.PolicyNetwork.")
    return policy


class Agent:
    def __init__(self, config: Config, spaces: Spaces, policy: PolicyNetwork | None = None) -> None:
        self.policy = make_policy(config, spaces) if policy is None else policy
        self.rewards = RewardNormalizer(config)
        self.counters, self.metrics = Counters(config.run.steps), GraphMetrics()
        self._random = RandomStream(derive_seed(config.run.seed, "updates"))
        another = functools.partial(make_policy, config, spaces)
        replicas = Replicas(another, config.run) if config.run.devices[1:] else None
        parts = self.policy, self.counters, self.metrics, self._random, replicas
        self._title = f"The algorithm '{config.algorithm.name}'"
        self._settings = config.algorithm.model_copy()
        # An actor that waits for its critic is worth keeping, and new statistics would shift it.
        waits = getattr(config.algorithm, "critic_warmup_steps", 0)
        self._keeps_scale = bool(waits and config.run.init_from)
        self.largest_reward = own_variable(0.0)  # in size, and since this process began
        with blamed_on(self._title):
            context = Context(config, self._settings, spaces, *parts)
            self.learner: Learner = config.algorithm.learner_class()(context)
        self._resample_noise()

    def learn(self, rollout: Rollout) -> None:
        """One on-policy update."""
        rollout, seen = self.begin_rollout(rollout)
        self.update(rollout)
        self.finish_rollout(seen)

    def update(self, batch: Any) -> Any:
        """The learner's update, on a batch whose rewards have been scaled."""
        with blamed_on(self._title), tf.variable_creator_scope(_refuse_variable):
            try:
                with schedules.as_tensors(self._settings, self.counters):
                    result = self.learner.update(batch)
            except tf.errors.OperatorNotAllowedInGraphError as error:
                advice = "a tensor was used as a Python bool or list. Use tf.cond or tf.where"
                raise TypeError(advice).with_traceback(error.__traceback__) from None
            if not is_built_in(self.learner):
                _refuse_stateful_randomness(tf.compat.v1.get_default_graph())
        self._resample_noise()
        self.counters.updates.assign_add(1)
        return result

    def gradients(self, rollout: Rollout) -> Gradients:
        """Of a learner whose `update` applies gradients that were computed elsewhere."""
        learner: Any = self.learner
        with schedules.as_tensors(self._settings, self.counters):
            return learner.gradients(rollout)

    def measure(
        self, inputs: Tensors, reward: tf.Tensor, returns: tf.Tensor, valid: tf.Tensor
    ) -> NormalizerUpdate:
        return NormalizerUpdate(
            self.policy.normalizer.moments(inputs, valid),
            Moments.of(returns, valid),
            tf.reduce_max(tf.abs(reward)),
            tf.math.count_nonzero(valid),
        )

    def begin_rollout(self, rollout: Rollout) -> tuple[Rollout, NormalizerUpdate]:
        """The rollout with its rewards scaled for learning, and what it adds to the statistics."""
        seen = self.measure(rollout.inputs, rollout.reward, rollout.running_return, rollout.valid)
        self.rewards.update(seen.returns)
        self.policy.normalizer.start_from(seen.observations)
        return rollout._replace(reward=self.rewards(rollout.reward)), seen

    def finish_rollout(self, seen: NormalizerUpdate) -> None:
        """This changes how the policy acts, so it waits until the rollout has been learnt from."""
        if not self._keeps_scale:
            self.policy.normalizer.update(seen.observations)
        self.largest_reward.assign(tf.maximum(self.largest_reward, seen.largest_reward))
        self.counters.steps.assign_add(seen.steps)

    def outcome(self) -> Tensors:
        """What a trainer must know after an update, to decide whether to make another."""
        return {"steps": self.counters.steps.read_value(), "is_finite": self.metrics.is_finite()}

    def value(self, inputs: Tensors, memory: Tensors) -> tf.Tensor:
        """In the env's reward units. A learner whose critic is not in its policy has a `value`."""
        own = getattr(self.learner, "value", None)
        with blamed_on(self._title):
            return self.rewards.in_env_units(
                own(inputs) if own else self.policy.value(inputs, memory)
            )

    def networks(self) -> dict[str, tf.Variable]:
        return self._variables(skip=(Optimizer, keras.optimizers.Optimizer))

    def shared_variables(self) -> list[tf.Variable]:
        """What a copy needs in order to compute this agent's gradients."""
        return [*self.networks().values(), self.counters.steps]

    def state(self) -> State:
        networks = self.networks()
        return {
            "networks": networks,
            "optimizers": {k: x for k, x in self._variables(()).items() if k not in networks},
            "counters": {"steps": self.counters.steps, "updates": self.counters.updates},
            "random": self._random.counter,
        }

    def _variables(self, skip: tuple[type, ...]) -> dict[str, tf.Variable]:
        held = {"policy": self.policy, "reward_normalizer": self.rewards, "algorithm": self.learner}
        return named_variables(held, skip=(Counters, GraphMetrics, RandomStream, Context, *skip))

    def _resample_noise(self) -> None:
        for layer in self.policy.dense_layers():
            if isinstance(layer, NoisyDense):
                layer.resample(self._random.take()[0])


def _refuse_variable(make: Any, **arguments: Any) -> NoReturn:
    """One that a checkpoint has a value for must exist by the time that value is restored."""
    raise ValueError(
        "update made a variable. Build every layer and optimiser in __init__, where calling a "
        "layer once or its build method will do"
    )


def _refuse_stateful_randomness(graph: tf.Graph) -> None:
    """No checkpoint could hold its state, and XLA ignores its seeds."""
    whole = graph.as_graph_def()
    for node in (*whole.node, *(x for inner in whole.library.function for x in inner.node_def)):
        if _STATEFUL_RANDOM.match(node.op):
            raise ValueError(
                f"update draws with the stateful op {node.op}. Use tf.random.stateless_* with a "
                "seed from context.random.take()[0]"
            )
