"""A Keras optimiser with the gradient clip, the weight decay and the learning-rate schedule."""

import functools
import itertools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfrl.learning import schedules
from tfrl.learning.learner import Context
from tfrl.learning.replicas import CriticFit, Gradients
from tfrl.losses import explained_variance, step_weights
from tfrl.types import Metrics, State
from tfrl.variables import Stored, named_variables

log = logging.getLogger("tfrl")

# Of a network, a batch and each step's weight. A batch's second axis runs over sequences.
Loss = Callable[[Any, Any, tf.Tensor], tuple[tf.Tensor, Metrics]]


class Optimizer(Stored):
    """Trains a Keras layer or variable, or a list of them, by the config's `optimizer` section."""

    def __init__(self, context: Context, network: Any, learning_rate: float | None = None) -> None:
        self._context, self._network = context, network
        self.variables = _trainable(network)
        if not self.variables:
            raise ValueError("an Optimizer needs weights to train. Build the layer first")
        context.trained.update(id(variable.value) for variable in self.variables)
        settings = self._settings = context.config.optimizer
        self._rate = settings.learning_rate if learning_rate is None else learning_rate
        if context.config.optimizer.name == "adam":
            self._keras = keras.optimizers.Adam(
                self.learning_rate, settings.momentum, settings.decay, settings.epsilon
            )
        else:
            # Keras adds epsilon under the root, where published values assume it is outside.
            self._keras = keras.optimizers.RMSprop(
                self.learning_rate, settings.decay, settings.momentum, settings.epsilon**2
            )
        self._keras.build(self.variables)
        step = self._keras.update_step
        self._keras.update_step = lambda gradient, x, _: step(gradient, x, self._rates[id(x)])

    def learning_rate(self) -> tf.Tensor:
        return schedules.learning_rate(self._rate, self._settings.schedule, self._context.counters)

    def minimize(self, loss: tf.Tensor, tape: tf.GradientTape) -> tf.Tensor:
        """One step on a loss that the tape saw. Returns the gradient's norm before the clip."""
        gradients, _, metrics = self._gradients(self._network, loss, tape)
        if metrics:
            self._context.metrics.add(metrics)
        return self._apply(gradients)

    def sgd_step(self, loss: Loss, batch: Any, valid: tf.Tensor) -> Metrics:
        """One step on the mean loss over the `valid` steps of a batch, and a log of its metrics."""
        gradients, metrics = self.gradients(loss, batch, valid)
        self.apply(gradients, metrics, tf.reduce_any(valid))
        return metrics

    def gradients(self, loss: Loss, batch: Any, valid: tf.Tensor) -> Gradients:
        of, weights = functools.partial(self._loss_gradients, loss), step_weights(valid)
        if self._context.replicas and self._network is self._context.policy:
            of = functools.partial(self._context.replicas.gradients, of)
        gradients, metrics = of(self._network, batch, weights)
        fits = {name: x for name, x in metrics.items() if isinstance(x, CriticFit)}
        return gradients, metrics | {k: explained_variance(*x, weights) for k, x in fits.items()}

    def apply(self, gradients: list[tf.Tensor], metrics: Metrics, any_valid: tf.Tensor) -> None:
        def step() -> None:
            rate, norm = self.learning_rate(), self._apply(gradients)
            own = {"train/gradient_norm": norm, "train/learning_rate": rate}
            self._context.metrics.add(metrics | own)

        # Adam moves even on a gradient of zero, so an empty batch must not reach it.
        tf.cond(any_valid, step, lambda: None)

    def stored(self) -> State:
        """Each slot under the name of its weight."""
        names = {id(variable): name for name, variable in named_variables(self._network).items()}
        state = {"iterations": self._keras.iterations}
        for kind in ("momentum", "velocity"):
            slots = [slot for slot in self._keras.variables if slot.name.endswith(f"_{kind}")]
            for variable, slot in zip(self.variables, slots, strict=bool(slots)):
                state[f"{kind}/{names[id(variable.value)] or 'variable'}"] = slot
        return state

    def _apply(self, gradients: Sequence[tf.Tensor]) -> tf.Tensor:
        norm = tf.linalg.global_norm(gradients)
        settings, counters = self._settings, self._context.counters
        if settings.clip_norm:
            limit = tf.maximum(schedules.current(settings.clip_norm, counters), 1e-30)
            shrink = limit / tf.maximum(norm, limit)
            gradients = [gradient * shrink for gradient in gradients]
        self._rates = self._rate_by_variable()
        if settings.weight_decay:  # decoupled (arXiv 1711.05101)
            decay = schedules.current(settings.weight_decay, counters)
            for variable in filter(_is_matrix, self.variables):
                variable.assign_sub(self._rates[id(variable.value)] * decay * variable.value)
        self._keras.apply(gradients, self.variables)
        return norm

    def _rate_by_variable(self) -> dict[int, tf.Tensor]:
        return dict.fromkeys((id(x.value) for x in self.variables), self.learning_rate())

    def _loss_gradients(self, loss: Any, network: Any, batch: Any, weights: tf.Tensor) -> Gradients:
        with tf.GradientTape() as tape:
            result = loss(network, batch, weights)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise ValueError(f"{loss.__qualname__} should return a scalar and a dict of metrics")
        # On one of several devices, the weights add up to that device's share of the batch.
        gradients, total, own = self._gradients(network, result[0], tape, tf.reduce_sum(weights))
        return gradients, result[1] | own | {"loss/total": total}

    def _gradients(
        self, network: Any, loss: tf.Tensor, tape: tf.GradientTape, share: tf.Tensor | float = 1.0
    ) -> tuple[list[tf.Tensor], tf.Tensor, Metrics]:
        """Dense gradients of the loss with the layers' own terms, that sum, and any metric."""
        if not tf.is_tensor(loss) or loss.shape.rank:
            found = (
                f"has shape {loss.shape}" if tf.is_tensor(loss) else f"is a {type(loss).__name__}"
            )
            raise ValueError(f"the loss {found}; expected a scalar tensor. Take its mean")
        metrics = {}
        with tape:
            if terms := _layer_terms(network, loss):
                metrics["loss/layers"] = share * tf.add_n(terms)
                loss += metrics["loss/layers"]
        variables = [variable.value for variable in _trainable(network)]
        # A replica's tape watches its mirror, which no optimiser owns either.
        watched = tape.watched_variables() if network is self._network else ()
        untrained = [x for x in watched if id(x) not in self._context.trained]
        found, stray = tape.gradient(loss, (variables, untrained))
        if all(gradient is None for gradient in found):
            raise ValueError(
                "the loss, as the tape saw it, depends on no weight that is being trained"
            )
        if names := [
            x.name for x, gradient in zip(untrained, stray, strict=True) if gradient is not None
        ]:
            log.warning(
                f"The loss depends on {', '.join(names[:4])}, which no extend.Optimizer trains."
            )
        pairs = zip(found, variables, strict=True)
        dense = [tf.zeros_like(v) if x is None else tf.convert_to_tensor(x) for x, v in pairs]
        return dense, loss, metrics


class ActorOptimizer(Optimizer):
    """Its network stands still for `algorithm.critic_warmup_steps`, but for any `critic` in it,
    which also takes any `algorithm.critic_learning_rate`.
    """

    def __init__(
        self,
        context: Context,
        network: Any,
        learning_rate: float | None = None,
        critic: Sequence[keras.Layer] = (),
    ) -> None:
        super().__init__(context, network, learning_rate)
        self._critic = _trainable(critic)
        self._algorithm: Any = context.config.algorithm

    def learning_rate(self) -> tf.Tensor:
        rate, start = super().learning_rate(), self._context.settings.critic_warmup_steps
        return tf.where(self._context.counters.steps < start, 0.0, rate) if start else rate

    def _rate_by_variable(self) -> dict[int, tf.Tensor]:
        own = self._algorithm.critic_learning_rate
        own = self._rate if own is None else own
        rate = schedules.learning_rate(own, self._settings.schedule, self._context.counters)
        return super()._rate_by_variable() | {id(x.value): rate for x in self._critic}


def _is_matrix(variable: keras.Variable) -> bool:
    return len(variable.shape) > 1 and variable.name != "bias"


def _trainable(network: Any) -> list[keras.Variable]:
    found: dict[int, keras.Variable] = {}
    for part in network if isinstance(network, list | tuple) else [network]:
        if not isinstance(part, keras.Layer | keras.Variable):
            raise ValueError(
                f"an Optimizer trains Keras layers and variables, not a {type(part).__name__}"
            )
        found |= {id(x): x for x in getattr(part, "trainable_variables", [part])}
    return list(found.values())


def _layer_terms(network: Any, loss: tf.Tensor) -> list[tf.Tensor]:
    """Regularisers, and the `add_loss` terms of each layer's last call."""
    graph = getattr(loss, "graph", None)
    later = (
        set(itertools.takewhile(lambda op: op is not loss.op, reversed(graph.get_operations())))
        if graph
        else ()
    )
    parts = network if isinstance(network, list | tuple) else [network]
    # A term from another graph is left over from a layer that this loss did not call.
    terms = [
        x
        for part in parts
        for x in getattr(part, "losses", ())
        if getattr(x, "graph", None) is graph
    ]
    if any(term.op in later for term in terms if later):
        raise ValueError(
            "a layer with add_loss was called between the loss and its step. Call it after"
        )
    return [tf.reduce_mean(tf.cast(term, tf.float32)) for term in terms]
