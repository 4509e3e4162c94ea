"""Memory for the algorithms that learn from a replay buffer."""

import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests import toy_envs
from tests.inspecting import collect_from, plan_for, same_learners, stop_at
from tfrl.learning.agent import Agent
from tfrl.trainers.off_policy import make_ring

MEMORY = {"network__memory": "gru", "network__memory_size": 8, "algorithm__sequence_steps": 8}
CONTEXT = {"network__previous_action": True, "network__previous_reward": True}


class LongCue(toy_envs.Cue):
    length = 8


class ContinuousCue(LongCue):
    action_space = toy_envs.UNIT

    def reward(self, action):
        return super().reward(int(action[0] > 0.5))


def test_replayed_sequences_give_the_outputs_that_acted():
    changes = MEMORY | CONTEXT | {"algorithm__rollout_steps": 30, "algorithm__n_steps": 1}
    plan = plan_for("sac", toy_envs.Cue, **changes)
    policy = Agent(plan.config, plan.facts.spaces).policy
    rollout = collect_from(plan, policy)()
    flat = {name: tf.reshape(x, [-1, *x.shape[2:]]) for name, x in rollout.inputs.items()}
    acted = policy.step(flat, rollout.memory, steps=31)[0].numpy()

    ring = make_ring(plan, policy)
    rows = np.arange(30 * 4, dtype=np.float32).reshape(30, 4, 1)  # in place of the actions
    ring.add(tf.nest.map_structure(np.array, rollout)._replace(action=rows))
    batch = ring.sample((1, 64), np.random.default_rng(0))
    batch = tf.nest.map_structure(lambda x: tf.constant(x[0]), batch)
    drawn = batch.action.numpy().astype(int)[:, 0]
    np.testing.assert_allclose(policy.call(batch.inputs), acted[drawn], atol=1e-6)
    np.testing.assert_allclose(policy.call(batch.next_inputs), acted[drawn + 4], atol=1e-6)


@pytest.mark.parametrize("algo", ["dqn", "sac"])
@pytest.mark.parametrize("remembers", [True, False])
@pytest.mark.quick("dqn")
def test_a_cue_takes_memory(train, algo, remembers):
    changes = MEMORY if remembers else {}
    run = train(
        algo,
        toy_envs.Cue,
        optimizer__learning_rate=0.01,
        run__steps=4000,
        run__eval_episodes=20,
        **changes,
    )
    score = tfrl.evaluate(run.path / "saved_model", toy_envs.Cue, episodes=60, seed=100).mean_return
    assert score == 1 if remembers else score < 0.7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algo", "env"), [("dqn", LongCue), ("sac", LongCue), ("sac", ContinuousCue)]
)
@pytest.mark.parametrize("memory", ["gru", "none"])
def test_a_longer_cue_is_learnt_with_defaults(tmp_path, algo, env, memory):
    overrides = {"network.memory": memory}
    run = tfrl.train(algo=algo, env=env, steps=15_000, out=tmp_path, overrides=overrides)
    score = tfrl.evaluate(run.path / "saved_model", env, episodes=100, seed=100).mean_return
    assert score == 1 if memory == "gru" else score < 0.65


@pytest.mark.parametrize(
    ("algo", "backend"), [("dqn", "sync"), ("sac", "graph"), ("silcr", "sync")]
)
@pytest.mark.quick("dqn")
def test_memory_n_steps_and_held_noise_resume_exactly(train, algo, backend):
    changes = MEMORY | CONTEXT | {"algorithm__n_steps": 3, "algorithm__held_noise_steps": 4}
    changes |= {"env__backend": backend, "run__steps": 400, "run__eval_episodes": 0}
    changes |= {"algorithm__expert_buffer_size": 50} if algo == "silcr" else {}
    whole = train(algo, "CartPole-v1", **changes)
    stopped = train(algo, "CartPole-v1", callbacks=stop_at(200), **changes)
    assert stopped.summary["steps"] < 400
    assert same_learners(tfrl.resume(stopped.path).path, whole.path)
