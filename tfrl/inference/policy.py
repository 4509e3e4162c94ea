"""A trained policy as users hold it: Gymnasium observations in, Gymnasium actions out."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.reading import flat_mask
from tfrl.errors import InputError
from tfrl.inference import names
from tfrl.inference.inspection import ACTION, Inspector
from tfrl.inference.metadata import Metadata
from tfrl.inference.signatures import Signature
from tfrl.leaves import MASK
from tfrl.runs.space_json import spaces_from_json
from tfrl.spaces import Spaces
from tfrl.types import Arrays


class Policy:
    """Made by `tfrl.load`. `metadata` is what an export keeps in `tfrl.json`."""

    def __init__(
        self,
        signature: Callable[[str], Signature],
        metadata: Metadata,
        trusted: bool = True,
        inspector: Inspector | None = None,
    ) -> None:
        self.metadata, self._inspector = metadata, inspector
        self._signature = functools.cache(signature)
        self._trusted = trusted  # whether code that the metadata names may be imported
        self._spaces = spaces_from_json(metadata["spaces"])
        self._signature(names.GREEDY)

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
        given = self._one_row(self._spaces, observation, state, action_mask, previous_reward)
        outputs = self._run(given, stochastic)
        next_state = outputs.get(names.NEXT_STATE)
        return self._spaces.action_rows(outputs, int)[
            0
        ], None if next_state is None else next_state[0]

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
        given = _by_name(self._spaces, observation, state, action_mask, previous_reward)
        if isinstance(mask := given.get(MASK), tuple | Mapping):
            given[MASK] = flat_mask(mask, self._spaces.action_space, batched=True)
        outputs = self._run(given, stochastic)
        return self._spaces.nest_actions(outputs), outputs.get(names.NEXT_STATE)

    def value(
        self,
        observation: Any,
        state: np.ndarray | None = None,
        *,
        action_mask: Any = None,
        previous_reward: float = 0.0,
    ) -> float:
        """The critic's estimate of the discounted return, in the env's reward units."""
        inspector = self._inside("value")
        function, spaces = inspector.value, inspector.network.spaces
        given = self._one_row(spaces, observation, state, action_mask, previous_reward)
        return _call(function, given)["value"].item()

    def log_prob(
        self,
        observation: Any,
        action: Any,
        state: np.ndarray | None = None,
        *,
        action_mask: Any = None,
        previous_reward: float = 0.0,
    ) -> float:
        """The log-probability of sampling an action, with densities in the env's units."""
        inspector = self._inside("log_prob")
        vector, log_stretch = inspector.network.codec.from_env(action)
        given = self._one_row(self._spaces, observation, state, action_mask, previous_reward)
        return (
            _call(inspector.log_prob, given | {ACTION: [vector]})["log_prob"].item() - log_stretch
        )

    @property
    def keras_model(self) -> keras.Model:
        """A copy of the policy, from raw observations to the most likely env actions."""
        return self._inside("keras_model").keras_model

    def _inside(self, member: str) -> Inspector:
        if self._inspector is None:
            raise InputError(f"An export only acts. For policy.{member}, load the run's folder.")
        return self._inspector

    def _one_row(self, spaces: Spaces, *arguments: Any) -> dict[str, Any]:
        given = _by_name(spaces, *arguments)
        if MASK in given:
            given[MASK] = flat_mask(given[MASK], spaces.action_space)
        return {name: [row] for name, row in given.items()}

    def _run(self, given: Mapping[str, Any], stochastic: bool) -> Arrays:
        return _call(self._signature(names.SAMPLE if stochastic else names.GREEDY), given)


def _by_name(
    spaces: Spaces, observation: Any, state: Any, mask: Any, reward: Any
) -> dict[str, Any]:
    try:
        given = {leaf.name: leaf.pick(observation) for leaf in spaces.observations}
    except (KeyError, IndexError, TypeError) as error:
        raise InputError(
            f"The observation does not fit {spaces.observation_space}: {error!r}."
        ) from error
    if mask is None and spaces.mask_source and isinstance(observation, Mapping):
        mask = observation.get(MASK)
    if mask is not None and not spaces.mask_source:
        raise InputError(f"This policy was trained without masks, so it takes no {MASK}.")
    if mask is None and spaces.mask_source:
        raise InputError(f"This policy was trained with masks. Pass {MASK}.")
    optional = {MASK: mask, names.STATE: state, names.PREVIOUS_REWARD: reward}
    return given | {name: value for name, value in optional.items() if value is not None}


def _call(function: Signature, given: Mapping[str, Any]) -> Arrays:
    """`given` holds batches by input name, the observation first. No state starts new episodes."""
    count, tensors = np.shape(next(iter(given.values())))[:1], {}
    for name, spec in function.structured_input_signature[1].items():
        expected = (*count, *spec.shape[1:])
        array = np.zeros(expected) if given.get(name) is None else np.asarray(given[name])
        if name == names.PREVIOUS_REWARD and not array.ndim:
            array = np.full(expected, array)
        if not count or array.shape != expected or array.dtype.kind not in "biuf":
            raise InputError(
                f"'{name}' has shape {array.shape} and dtype {array.dtype} as a batch; "
                f"expected numbers of shape {(None, *expected[len(count) :])}."
            )
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"'{name}' holds NaN or infinity.")
        cast = array.astype(spec.dtype.as_numpy_dtype)
        if spec.dtype.is_integer and (cast != array).any():
            raise InputError(
                f"'{name}' holds {array[cast != array][0]}, which is no {spec.dtype.name}. Give "
                "observations as the env does: the policy scales them itself."
            )
        tensors[name] = tf.constant(cast)
    try:
        outputs = function(**tensors)
    except tf.errors.InvalidArgumentError as error:
        failed = error.message.partition("assertion failed: [")[2].partition("]")[0]
        raise InputError(f"{failed or error.message}.") from None
    return {name: tensor.numpy() for name, tensor in outputs.items()}
