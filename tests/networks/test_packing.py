"""Leaves of one kind travel as one array."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import tfrl
from tests import toy_envs
from tests.inspecting import collect_from, plan_for
from tfrl.inference.signatures import packed_inputs
from tfrl.learning.agent import Agent

KINDS = [
    spaces.Box(-1, 1, (2, 2), np.float64),
    spaces.MultiDiscrete([2, 3], start=[1, -1]),
    spaces.Box(2, 6, (), np.int32),
    spaces.MultiBinary(2),
    spaces.Discrete(4),
    spaces.Box(0, 10**6, (1,), np.int64),
    spaces.Box(0, 1, (1,)),
]


def keyed(count):
    leaves = {f"key{n:02}": KINDS[n % len(KINDS)] for n in range(count)}
    return lambda: toy_envs.Sampled(spaces.Dict(leaves), spaces.Discrete(2))


def by_hand(space, value):
    if isinstance(space, spaces.MultiDiscrete):
        return np.eye(5)[value - space.start + [0, 2]].sum(axis=0)
    if isinstance(space, spaces.Discrete):
        return np.eye(4)[value]
    if space.dtype in (np.int32, np.int64):
        return (value - 2) / 4 if space.dtype == np.int32 else np.log(1 + value)
    return value


@pytest.mark.parametrize("hidden", [[], ["key01", "key07"]])
def test_features_come_in_the_order_of_the_keys(hidden):
    changes = {"network__normalize_observations": False, "network__critic_only": hidden}
    plan = plan_for("a2c", keyed(16), **changes)
    policy, space = (
        Agent(plan.config, plan.facts.spaces).policy,
        plan.facts.spaces.observation_space,
    )
    space.seed(0)
    sample = {key: value for key, value in space.sample().items() if key not in hidden}
    given = {f"observation_{key}": tf.constant([value]) for key, value in sample.items()}
    features = policy.torso.encoder.call(policy.normalizer(packed_inputs(policy.spaces, given)))
    expected = np.concatenate([np.ravel(by_hand(space[key], x)) for key, x in sample.items()])
    np.testing.assert_allclose(features[0], expected, rtol=1e-6)


def test_a_rollout_unpacks_into_what_the_env_gave():
    plan = plan_for("a2c", keyed(16))
    rollout = collect_from(plan, Agent(plan.config, plan.facts.spaces).policy)()
    assert len(rollout.inputs) == 4
    leaves = plan.facts.spaces.unpack(rollout.inputs)
    for key, space in plan.facts.spaces.observation_space.items():
        assert space.contains(np.asarray(leaves[f"observation_{key}"][2, 1], space.dtype))


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_the_graph_does_not_grow_with_the_keys(algo):
    def size(keys):
        plan = plan_for(algo, keyed(keys), network__normalize_observations=True)
        agent = Agent(plan.config, plan.facts.spaces)
        if algo == "ppo":
            function, batch = agent.learn, collect_from(plan, agent.policy)()
        else:
            function, batch = agent.value, agent.policy.initial_inputs(2)
        arguments = (batch,) if algo == "ppo" else (batch, {})
        graph = tf.function(function, autograph=False).get_concrete_function(*arguments).graph
        whole = graph.as_graph_def()
        return len(whole.node) + sum(len(inner.node_def) for inner in whole.library.function)

    assert size(14) == size(70)


def test_a_fault_is_blamed_on_its_own_key(train):
    class Wrong(toy_envs.Toy):
        observation_space = spaces.Dict(a=toy_envs.UNIT, b=toy_envs.UNIT)

        def observe(self):
            return {"a": toy_envs.vector(0), "b": toy_envs.vector(np.nan)}

    with pytest.raises(tfrl.InputError, match="'observation_b' holds NaN"):
        plan_for("a2c", Wrong)
    model = train("a2c", keyed(14)).path / "saved_model"
    policy, sample = tfrl.load(model), keyed(14)().reset(seed=0)[0]
    with pytest.raises(tfrl.InputError, match="observation_key11 is outside its space"):
        policy.act(sample | {"key11": 4})
    rows = {f"observation_{key}": tf.constant(np.array([x])) for key, x in sample.items()}
    signature = tf.saved_model.load(str(model / "1")).signatures["serving_default"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="observation_key13 holds NaN"):
        signature(**rows | {"observation_key13": tf.constant([[np.nan]])})
