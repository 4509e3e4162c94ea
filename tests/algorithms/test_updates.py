"""What one update does."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import toy_envs
from tests.inspecting import collect_from, plan_for, same_arrays, snapshot
from tfrl import losses
from tfrl.data.minibatches import shuffled_minibatches
from tfrl.data.transitions import Transitions
from tfrl.learning.agent import Agent
from tfrl.learning.optimizer import Optimizer
from tfrl.trainers.trainer import compiled_update


def agent_for(algo, env="CartPole-v1", **changes):
    plan = plan_for(algo, env, network__normalize_observations=False, **changes)
    keras.utils.set_random_seed(0)
    return plan, Agent(plan.config, plan.facts.spaces)


def a_rollout(plan, agent):
    return collect_from(plan, agent.policy)()


def gradients_of(agent, rollout):
    return agent.learner.optimizer.gradients(agent.learner.loss, rollout, rollout.valid)


def test_an_empty_batch_leaves_the_optimiser_alone():
    plan, agent = agent_for("ppo")
    rollout, learn = a_rollout(plan, agent), compiled_update(agent, plan.config.run)
    learn(rollout)  # now Adam has momentum
    before = snapshot([agent.networks(), agent.state()["optimizers"]])
    learn(rollout._replace(valid=tf.zeros_like(rollout.valid)))
    assert same_arrays(before, snapshot([agent.networks(), agent.state()["optimizers"]]))


@pytest.mark.parametrize("algo", ["a2c", "impala"])
def test_reset_steps_count_for_nothing(algo):
    plan, agent = agent_for(algo, toy_envs.Cue, algorithm__rollout_steps=12)
    rollout = a_rollout(plan, agent)
    scrambled = rollout._replace(
        reward=tf.where(rollout.valid, rollout.reward, 99.0),
        action=tf.where(rollout.valid[..., None], rollout.action, 1 - rollout.action),
    )
    assert same_arrays(*(snapshot(gradients_of(agent, r)) for r in (rollout, scrambled)))


@pytest.mark.parametrize("separate", [True, False])
def test_non_overlapping_gradients_keep_value_and_entropy_out_of_the_trunk(separate):
    def gradients(weight):
        plan, agent = agent_for(
            "a2c",
            network__shared=True,
            algorithm__non_overlapping_gradients=separate,
            algorithm__value_weight=weight,
            algorithm__entropy_weight=weight * 1e3,
        )
        rollout, network = a_rollout(plan, agent), agent.policy
        found, _ = gradients_of(agent, rollout)
        by_id = dict(zip(map(id, network.trainable_variables), found, strict=True))
        layers = network.torso.hidden[0], network.head.layer, network.value_head
        return [by_id[id(layer.kernel)] for layer in layers]

    changed = [not np.allclose(a, b) for a, b in zip(gradients(0), gradients(1), strict=True)]
    assert changed == [not separate, True, True]


@pytest.mark.parametrize(("target_kl", "steps"), [(None, 10), (1e-9, 2)])
def test_ppo_stops_early_on_kl(target_kl, steps):
    plan, agent = agent_for(
        "ppo", algorithm__epochs=5, algorithm__target_kl=target_kl, optimizer__learning_rate=0.01
    )
    compiled_update(agent, plan.config.run)(a_rollout(plan, agent))
    assert agent.metrics.take()["loss/total"][1] == steps


def test_minibatches_hold_each_step_once():
    steps = tf.reshape(tf.range(1, 13), [3, 4])
    dealt = shuffled_minibatches(steps, 5, [0, 1], sequences=False).numpy()
    assert dealt.shape == (5, 1, 3)
    assert sorted(dealt.ravel()) == [0, 0, 0, *range(1, 13)] != dealt.ravel().tolist()
    whole = shuffled_minibatches(steps, 2, [0, 1], sequences=True).numpy()
    assert (np.diff(whole, axis=1) == 4).all()


def test_rmsprop_with_its_clip_and_schedule_by_hand():
    settings = {"name": "rmsprop", "learning_rate": 0.1, "schedule": "linear", "epsilon": 0.04}
    _, agent = agent_for("ppo", **{f"optimizer__{key}": x for key, x in settings.items()})
    agent.counters.steps.assign(50)  # of 200
    weight = keras.Variable([0.0, 0.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(weight * [3.0, 4.0])
    norm = Optimizer(agent.learner.context, weight).minimize(loss, tape)
    clipped = np.array([0.3, 0.4])
    assert norm == 5
    np.testing.assert_allclose(weight, -0.075 * clipped / np.hypot(0.1 * clipped, 0.04), rtol=1e-5)


@pytest.mark.parametrize(
    ("algo", "changes"),
    [("a2c", {"run__jit": True}), ("impala", {"network__memory": "lstm"}), ("ppo", {})],
)
@pytest.mark.quick("ppo", "a2c")
def test_an_update_on_two_devices_equals_that_on_one(algo, changes):
    plan, single = agent_for(algo, toy_envs.Cue, **changes, optimizer__clip_norm=0.01)
    two, mirrored = agent_for(
        algo, toy_envs.Cue, **changes, optimizer__clip_norm=0.01, run__device=["cpu:0", "cpu:1"]
    )
    rollout = a_rollout(plan, single)
    rollout = rollout._replace(valid=rollout.valid & [True, False, True, True])  # uneven shares
    before = snapshot(single.networks())
    for config, agent in ((plan.config, single), (two.config, mirrored)):
        learn = compiled_update(agent, config.run)
        learn(rollout)
        learn(rollout)
    assert not same_arrays(before, snapshot(single.networks()))
    for one, other in zip(*(tf.nest.flatten(x.state()) for x in (single, mirrored)), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-6)
    ours, theirs = single.metrics.take(), mirrored.metrics.take()
    assert {"loss/total", "train/explained_variance"} < ours.keys()
    for name in ours:
        assert ours[name] == pytest.approx(theirs[name], rel=1e-3, abs=1e-5), name


def one_transition(action, terminated=False):
    inputs = {"observation": tf.constant([[0.5]])}
    return Transitions(
        inputs,
        tf.constant([[action]]),
        tf.constant([1.0]),
        tf.constant([terminated]),
        inputs,
        weight=tf.constant([0.5]),
        discount=tf.constant([0.9]),
    )


def linear_sac(env, **changes):
    """No hidden layers, and all weights zero, so that a test can set what it needs."""
    _, agent = agent_for(
        "sac",
        env,
        network__hidden=[],
        algorithm__gamma=0.9,
        algorithm__initial_temperature=0.2,
        **changes,
    )
    sac = agent.learner
    for network in (sac.actor, sac.critics, sac.targets):
        for variable in network.trainable_variables:
            variable.assign(tf.zeros(variable.shape))
    return sac


def test_sac_losses_by_hand_for_continuous_actions():
    agent = linear_sac(toy_envs.Target)
    agent.actor.head.layer.bias.assign([0.3, np.log(0.5)])
    agent.critics.stack[0].kernel.assign([[[2.0], [1.0]], [[0.0], [3.0]]])  # 2s + a, and 3a
    agent.targets.stack[0].bias.assign([[[4.0]], [[5.0]]])
    noise, action = tf.constant([[1.0]]), np.tanh(0.8)
    log_prob = -0.5 - np.log(0.5 * np.sqrt(2 * np.pi)) - np.log(1 - action**2)
    batch = one_transition(0.2)

    target = 1 + 0.9 * (4 - 0.2 * log_prob)
    assert float(agent.critic_targets(batch, noise)[0]) == pytest.approx(target)
    assert float(agent.critic_targets(one_transition(0.2, terminated=True), noise)[0]) == 1
    critic_loss, _ = agent.critic_loss(batch, tf.constant([2.0]))
    assert float(critic_loss) == pytest.approx(0.5 * 0.5 * (0.8**2 + 1.4**2))
    actor_loss, entropy = agent.actor_loss(batch.inputs, noise)
    assert float(actor_loss) == pytest.approx(0.2 * log_prob - (1 + action))
    temperature_loss = losses.temperature_loss(agent.log_temperature.value, entropy, -1.0)
    assert float(temperature_loss) == pytest.approx(np.log(0.2) * (1 - log_prob), rel=1e-5)


def test_sac_losses_by_hand_for_discrete_actions():
    agent = linear_sac(toy_envs.Toy)
    agent.actor.head.layer.bias.assign(np.log([0.25, 0.75]))
    for critics in (agent.critics, agent.targets):
        critics.stack[0].bias.assign([[[1.0, 5.0]], [[2.0, 3.0]]])
    value = 0.25 * (1 - 0.2 * np.log(0.25)) + 0.75 * (3 - 0.2 * np.log(0.75))
    batch, noise = one_transition(1.0), tf.zeros([1, 0])
    assert float(agent.critic_targets(batch, noise)[0]) == pytest.approx(1 + 0.9 * value)
    assert float(agent.actor_loss(batch.inputs, noise)[0]) == pytest.approx(-value)
    assert agent.critic_loss(batch, tf.constant([0.0]))[1].numpy().tolist() == [[5], [3]]


@pytest.mark.parametrize(
    ("rate", "moved"),
    [
        ("optimizer__learning_rate", {"policy/head", "policy/torso"}),
        ("algorithm__critic_learning_rate", {"algorithm/critics", "algorithm/targets"}),
        ("algorithm__temperature_learning_rate", {"algorithm/log_temperature"}),
    ],
)
def test_each_sac_loss_moves_only_its_own_variables(rate, moved):
    rates = dict.fromkeys(
        [
            "optimizer__learning_rate",
            "algorithm__critic_learning_rate",
            "algorithm__temperature_learning_rate",
        ],
        0,
    )
    _, agent = agent_for("sac", toy_envs.Target, algorithm__tau=0.25, **rates | {rate: 0.1})
    before = snapshot(agent.networks())
    agent.update(one_transition(0.2))
    after = snapshot(agent.networks())
    changed = [name for name in before if not np.array_equal(before[name], after[name])]
    assert {"/".join(name.split("/")[:2]) for name in changed} == moved
    old, target = (state["algorithm/targets/stack/0/kernel"] for state in (before, after))
    critic = after["algorithm/critics/stack/0/kernel"]
    np.testing.assert_allclose(target, 0.75 * old + 0.25 * critic, atol=1e-6)


def test_the_actor_and_the_temperature_wait_for_the_policy_delay():
    _, agent = agent_for("sac", toy_envs.Target, algorithm__policy_delay=3)
    moved = []
    for _ in range(4):
        before = snapshot(agent.networks())
        agent.update(one_transition(0.2))
        after = snapshot(agent.networks())
        moved.append({x.split("/")[1] for x in before if not np.array_equal(before[x], after[x])})
    critics = {"critics", "targets"}
    everything = critics | {"head", "torso", "log_temperature"}
    assert moved == [everything, critics, critics, everything]


def by_hand(rollout, values, ratios, gamma, lam):
    """V-trace's targets, a step at a time. With ratios of 1 they are those of GAE."""
    reward, terminated, truncated = map(
        np.array, (rollout.reward, rollout.terminated, rollout.truncated)
    )
    targets, ratios = np.array(values), np.minimum(ratios, 1)
    for t in reversed(range(len(reward))):
        error = reward[t] + gamma * ~terminated[t] * values[t + 1] - values[t]
        carried = gamma * lam * ~(terminated[t] | truncated[t]) * (targets[t + 1] - values[t + 1])
        targets[t] += ratios[t] * (error + carried)
    return targets[:-1]


@pytest.mark.parametrize(
    ("algo", "lam", "lag"), [("a2c", 0.3, 0), ("a2c", 1, 0), ("ppo", 0.6, 0), ("impala", 0.8, 0.7)]
)
def test_the_value_loss_follows_lambda_and_the_lag_of_the_policy(algo, lam, lag):
    changes = {"algorithm__epochs": 1, "algorithm__minibatches": 1} if algo == "ppo" else {}
    plan, agent = agent_for(algo, algorithm__gae_lambda=lam, algorithm__rollout_steps=30, **changes)
    rollout = a_rollout(plan, agent)
    shift = np.random.default_rng(0).normal(0, lag, rollout.valid.shape).astype(np.float32)
    if lag:
        rollout = rollout._replace(behaviour_log_prob=rollout.behaviour_log_prob + shift)
    values = agent.policy.unroll(rollout.inputs, rollout.memory).values.numpy()
    errors = by_hand(rollout, values, np.exp(-shift), 0.99, lam) - values[:-1]
    agent.learner.update(rollout)
    expected = np.mean(errors[rollout.valid] ** 2) / (2 if algo == "impala" else 1)
    assert agent.metrics.take()["loss/value"] == pytest.approx((expected, 1), rel=1e-4)


def test_rewards_are_divided_by_the_spread_of_the_discounted_return():
    plan, agent = agent_for("ppo", "Pendulum-v1", algorithm__gamma=0.9)
    rollout = a_rollout(plan, agent)
    reward = rollout.reward.numpy()
    returns = [sum(0.9 ** (t - k) * reward[k] for k in range(t + 1)) for t in range(len(reward))]
    assert not np.any(rollout.valid[0])  # it is a reset
    scaled, _ = agent.begin_rollout(rollout)
    np.testing.assert_allclose(scaled.reward, reward / np.std(returns[1:]), rtol=1e-3)


@pytest.mark.parametrize("recompute", [True, False])
def test_ppo_may_take_each_epochs_targets_from_the_critic_as_it_then_is(recompute):
    changes = {"algorithm__minibatches": 1, "algorithm__recompute_advantages": recompute}
    (plan, twice), (_, in_turn) = (agent_for("ppo", algorithm__epochs=n, **changes) for n in (2, 1))
    rollout = a_rollout(plan, twice)
    for agent in (twice, in_turn, in_turn):
        agent.learner.update(rollout)
    found = [agent.metrics.take()["loss/value"][0] for agent in (twice, in_turn)]
    assert (found[0] == pytest.approx(found[1], rel=1e-5)) == recompute


def test_ppos_critic_steps_at_its_own_rate():
    rates = {"optimizer__learning_rate": 1e-3, "algorithm__critic_learning_rate": 0.05}
    plan, agent = agent_for("ppo", algorithm__epochs=1, algorithm__minibatches=1, **rates)
    rollout, before = a_rollout(plan, agent), snapshot(agent.networks())
    compiled_update(agent, plan.config.run)(rollout)
    moved = {name: np.abs(x - before[name]).max() for name, x in agent.networks().items()}
    # Adam's first step is as long as its rate.
    assert moved["policy/head/layer/kernel"] == pytest.approx(1e-3, rel=0.1)
    assert moved["policy/value_head/kernel"] == pytest.approx(0.05, rel=0.1)
    assert moved["policy/value_torso/hidden/0/kernel"] == pytest.approx(0.05, rel=0.1)
