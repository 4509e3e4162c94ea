"""Building graphs without AutoGraph, whose source rewriting costs seconds at start-up."""

from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

Carry = TypeVar("Carry")


def graph_function(function: Callable[..., Any], *, jit: bool = False) -> Any:
    return tf.function(function, autograph=False, jit_compile=jit)


def repeat(
    times: int | tf.Tensor,
    step: Callable[[tf.Tensor, Carry], Carry],
    carry: Carry,
    *,
    as_long_as: Callable[[Carry], tf.Tensor] | None = None,
) -> Carry:
    """A graph loop: `carry = step(index, carry)`, in order, for each index below `times`."""
    if isinstance(times, int) and times == 1:
        return step(tf.constant(0), carry)

    def continues(index: tf.Tensor, carry: Carry) -> tf.Tensor:
        return (index < times) & as_long_as(carry) if as_long_as else index < times

    def body(index: tf.Tensor, carry: Carry) -> tuple[tf.Tensor, Carry]:
        return index + 1, step(index, carry)

    return tf.while_loop(continues, body, (0, carry), parallel_iterations=1)[1]
