"""A trained policy as users hold it: Gymnasium observations in, Gymnasium actions out."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.envs.reading import flat_mask
from tfrl.errors import InputError
from tfrl.inference import names
from tfrl.inference.metadata import Metadata
from tfrl.inference.signatures import Signature
from tfrl.runs.space_json import spaces_from_json
from tfrl.spaces import MASK
from tfrl.types import Arrays


class Policy:
    """Made by `tfrl.load`. `metadata` is what an export keeps in `tfrl.json`."""

    def __init__(
        self, signature: Callable[[str], Signature], metadata: Metadata, trusted: bool = True
    ) -> None:
        self.metadata = metadata
        self._signature = functools.cache(signature)
        self._trusted = trusted  # whether code that the metadata names may be imported
        self._spaces = spaces_from_json(metadata["spaces"])
        specs = self._signature(names.GREEDY).structured_input_signature[1]
        self._rows = {k: (tuple(x.shape[1:]), x.dtype.as_numpy_dtype) for k, x in specs.items()}

    def act(
        self,
        observation: Any,
        state: np.ndarray | None = None,
        *,
        action_mask: Any = None,
        previous_reward: float = 0.0,
        stochastic: bool = False,
    ) -> tuple[Any, np.ndarray | None]:
        """An action for `env.step`, and the state to pass next time. None starts an episode."""
        given = self._leaves(observation, state, action_mask, previous_reward)
        if MASK in given:
            given[MASK] = flat_mask(given[MASK], self._spaces.action_space)
        outputs = self._run({name: [row] for name, row in given.items()}, stochastic)
        next_state = outputs.get(names.NEXT_STATE)
        return self._spaces.action_rows(outputs)[0], None if next_state is None else next_state[0]

    def act_batch(
        self,
        observation: Any,
        state: np.ndarray | None = None,
        *,
        action_mask: Any = None,
        previous_reward: float | np.ndarray = 0.0,
        stochastic: bool = False,
    ) -> tuple[Any, np.ndarray | None]:
        """`act` with a leading batch dimension on every array. A row of zeros starts an episode."""
        given = self._leaves(observation, state, action_mask, previous_reward)
        if isinstance(mask := given.get(MASK), tuple | Mapping):
            given[MASK] = flat_mask(mask, self._spaces.action_space, batched=True)
        outputs = self._run(given, stochastic)
        return self._spaces.nest_actions(outputs), outputs.get(names.NEXT_STATE)

    def _leaves(self, observation: Any, state: Any, mask: Any, reward: Any) -> dict[str, Any]:
        try:
            given = {leaf.name: leaf.pick(observation) for leaf in self._spaces.observations}
        except (KeyError, IndexError, TypeError) as error:
            raise InputError(
                f"The observation does not fit {self._spaces.observation_space}: {error!r}."
            ) from error
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(MASK)
        if mask is not None and MASK not in self._rows:
            raise InputError(f"This policy was trained without masks, so it takes no {MASK}.")
        optional = {MASK: mask, names.STATE: state, names.PREVIOUS_REWARD: reward}
        return given | {k: v for k, v in optional.items() if v is not None and k in self._rows}

    def _run(self, given: Mapping[str, Any], stochastic: bool) -> Arrays:
        """Call a signature with batches by input name. A missing state starts new episodes."""
        if MASK in self._rows and MASK not in given:
            raise InputError(f"This policy was trained with masks. Pass {MASK}.")
        count = np.shape(given[self._spaces.observations[0].name])[:1]
        tensors = {}
        for name, (row_shape, dtype) in self._rows.items():
            expected = (*count, *row_shape)
            array = np.zeros(expected) if given.get(name) is None else np.asarray(given[name])
            if name == names.PREVIOUS_REWARD and not array.ndim:
                array = np.full(expected, array)
            if not count or array.shape != expected or array.dtype.kind not in "biuf":
                raise InputError(
                    f"'{name}' has shape {array.shape} and dtype {array.dtype} as a batch; "
                    f"expected numbers of shape {(None, *row_shape)}."
                )
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise InputError(f"'{name}' holds NaN or infinity.")
            tensors[name] = tf.constant(array.astype(dtype))
        try:
            outputs = self._signature(names.SAMPLE if stochastic else names.GREEDY)(**tensors)
        except tf.errors.InvalidArgumentError as error:
            failed = error.message.partition("assertion failed: [")[2].partition("]")[0]
            raise InputError(f"{failed or error.message}.") from None
        return {name: tensor.numpy() for name, tensor in outputs.items()}
