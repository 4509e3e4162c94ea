import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import tfrl
from tests import toy_envs
from tests.conftest import ALGORITHMS
from tests.inspecting import plan_for
from tfrl.networks.actions import ActionCodec
from tfrl.planning.report import describe_input
from tfrl.runs.space_json import spaces_from_json, spaces_to_json
from tfrl.spaces import Spaces

shapes = st.lists(st.integers(1, 2), max_size=3).map(tuple)
starts = st.integers(-3, 3)


@st.composite
def boxes(draw):
    dtype = np.dtype(draw(st.sampled_from(["f2", "f4", "f8", "u1", "u2", "i1", "i4", "i8", "?"])))
    if dtype.kind == "f":
        low, high = draw(st.sampled_from([(-0.1, 0.7), (3, 3), (-np.inf, np.inf), (1.3, np.inf)]))
    else:
        low, high = (0, 1) if dtype.kind == "b" else draw(st.sampled_from([(0, 127), (2, 5)]))
    return spaces.Box(low, high, draw(shapes), dtype)


leaves = st.one_of(
    boxes(),
    st.builds(spaces.Discrete, st.integers(1, 4), start=starts),
    st.builds(
        lambda n, start: spaces.MultiDiscrete([[2, n]], start=[[start, 0]]),
        st.integers(1, 3),
        starts,
    ),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 3, (2, 2)])),
)
any_space = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from(["z", "Key A", "b"]), inner, min_size=1).map(spaces.Dict)
    ),
    max_leaves=3,
)


@given(any_space, any_space)
def test_spaces_survive_json(observation, action):
    text = json.dumps(spaces_to_json(Spaces(observation, action)), allow_nan=False)
    rebuilt = spaces_from_json(json.loads(text))
    assert json.dumps(spaces_to_json(rebuilt)) == text
    assert rebuilt.action_space.contains(action.sample())


@given(any_space, st.floats(-1e4, 1e4))
def test_any_sample_becomes_an_action_in_the_space(space, real):
    described = Spaces(toy_envs.UNIT, space)
    codec = ActionCodec(described)
    action = np.array([[n - 1 for n in codec.parts] + [real] * codec.continuous_size], np.float32)
    arrays = {name: tensor.numpy() for name, tensor in codec.to_env(action).items()}
    assert space.contains(described.action_rows(arrays)[0])


def check_export(run, env):
    policy = tfrl.load(run.path / "saved_model")
    for stochastic in (False, True):
        action, _ = policy.act(env.reset(seed=0)[0], stochastic=stochastic)
        assert env.action_space.contains(action)


@settings(max_examples=6)
@given(any_space, any_space)
def test_generated_spaces_train_and_export(train, observation, action):
    def make():
        return toy_envs.Sampled(observation, action)

    check_export(train("a2c", make, run__steps=40), make())


@pytest.mark.slow
@pytest.mark.parametrize("algo", ALGORITHMS)
@settings(max_examples=8)
@given(observation=any_space, action=any_space)
def test_generated_spaces_with_every_algorithm(train, algo, observation, action):
    def make():
        return toy_envs.Sampled(observation, action)

    try:
        run = train(algo, make, run__steps=120, env__max_episode_steps=5, run__jit=True)
    except tfrl.InputError as refusal:
        assert algo in ("sac", "silcr")
        assert "unbounded" in str(refusal) or "combination" in str(refusal)
    else:
        check_export(run, make())


@pytest.mark.parametrize(
    "space",
    [
        spaces.Text(5),
        spaces.Sequence(toy_envs.UNIT),
        spaces.Graph(toy_envs.UNIT, None),
        spaces.OneOf([toy_envs.UNIT, spaces.Discrete(2)]),
    ],
)
def test_spaces_without_a_fixed_shape_are_refused(space):
    with pytest.raises(tfrl.InputError, match=f"at 'odd' is {type(space).__name__}.*Wrap the env"):
        Spaces(spaces.Dict(odd=space), spaces.Discrete(2))


def test_colliding_names_are_refused():
    with pytest.raises(tfrl.InputError, match="both be exported as 'observation_a_b'"):
        Spaces(spaces.Dict({"a b": toy_envs.UNIT, "A-B": toy_envs.UNIT}), spaces.Discrete(2))


@pytest.mark.parametrize(
    ("space", "description"),
    [
        (spaces.Box(0, 255, (4, 84, 84), np.uint8), "normalised, laid out CHW, into nature_cnn"),
        (spaces.Box(0, 255, (40, 50, 3), np.uint8), "normalised, laid out HWC, into nature_cnn"),
        (spaces.Box(0, 255, (16, 16, 3), np.uint8), "laid out HWC, into impala_cnn"),
        (spaces.Box(0, 1, (64, 64)), "normalised, laid out HW, into nature_cnn"),
        (spaces.Box(0, 5, (10, 10, 2), np.uint8), "normalised, into mlp"),
        (spaces.Box(0, 2**40, (2,), np.int64), "normalised, into mlp"),
        (spaces.Box(-9, 9, (40, 40)), "normalised, into mlp"),
    ],
)
def test_encoders_and_scales_fit_the_space(space, description):
    plan = plan_for("ppo", lambda: toy_envs.Sampled(space, spaces.Discrete(2)))
    assert describe_input(plan.facts.spaces.observations[0], plan.config).endswith(description)
