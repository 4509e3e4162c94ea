"""Runs with data: resuming, fine-tuning, mixing, and what is refused."""

import numpy as np
import pytest

import tfrl
from tests import toy_envs
from tests.inspecting import last_agent, plan_for, same_learners, stop_at


@pytest.fixture
def data(tmp_path):
    tfrl.record(lambda x: x + 3, tmp_path / "logs.csv", env=toy_envs.Target, episodes=40)
    return tmp_path / "logs.csv"


@pytest.mark.parametrize("algo", ["bc", "iql", "sac"])
@pytest.mark.quick("bc", "sac")
def test_resume_is_exact_and_notices_changed_data(train, data, algo):
    env = toy_envs.Target if algo == "sac" else None
    keys = {"data__path": data, "run__steps": 300, "run__eval_episodes": 0, "run__log_every": 100}
    whole, part = train(algo, env, **keys), train(algo, env, stop_at(100), **keys)
    header, *rows = data.read_text().splitlines()

    data.write_text("\n".join([header, *rows[2:]]))
    with pytest.raises(tfrl.InputError, match="have changed since this run was saved"):
        tfrl.resume(part.path)
    moved = data.with_name("moved.csv")
    moved.write_text("\n".join([header, *reversed(rows)]))
    tfrl.resume(part.path, overrides={"data.path": moved})
    assert same_learners(whole.path, part.path)


@pytest.mark.parametrize("algo", ["ppo", "sac"])
@pytest.mark.quick("sac")
def test_fine_tuning_fits_the_critic_before_the_actor_moves(train, data, algo):
    def actions(run):
        policy = tfrl.load(run.path, checkpoint="last")
        return policy.act_batch(np.float32([[0.1], [0.5], [0.9]]))[0]

    clone = train("bc", toy_envs.Target, data__path=data)
    keys = {"run__init_from": clone.path, "algorithm__critic_warmup_steps": 400}
    run = train(algo, toy_envs.Target, stop_at(100), run__steps=800, **keys)
    before = tfrl.load(run.path, checkpoint="last").value([0.5])
    tfrl.resume(run.path, callbacks=stop_at(300))
    np.testing.assert_allclose(actions(run), actions(clone), atol=1e-5)
    assert tfrl.load(run.path, checkpoint="last").value([0.5]) != before
    assert np.abs(actions(tfrl.resume(run.path)) - actions(clone)).max() > 1e-4
    ours, theirs = (last_agent(x.path).policy.normalizer.statistics() for x in (run, clone))
    np.testing.assert_array_equal(list(ours.values()), list(theirs.values()))


def test_dqn_learns_from_logs_what_it_would_not_find(train, tmp_path):
    tfrl.record(lambda x: 1, tmp_path / "a.csv", env=toy_envs.Corridor, episodes=5)
    # The env that it plays never pays, so only the logs can show the way.
    unpaid = lambda: toy_envs.gym.wrappers.TransformReward(toy_envs.Corridor(), np.zeros_like)  # noqa: E731
    keys = {"run__steps": 2000, "algorithm__target_every": 10, "optimizer__learning_rate": 0.01}
    mixed, alone = (train("dqn", unpaid, **keys, data__path=x) for x in (tmp_path / "a.csv", None))
    assert tfrl.evaluate(mixed.path, toy_envs.Corridor).mean_return == 1
    assert tfrl.load(mixed.path).value([0, 0]) > 0.3 > tfrl.load(alone.path).value([0, 0])


def test_what_was_read_is_told_and_that_nothing_scores_iql(train, data, messages):
    run = train("iql", None, data__path=data, run__steps=8, run__eval_episodes=0)
    for text in ("40 episodes, 40 steps", "  returns: ", "actions: Box", "Nothing will score"):
        assert any(text in message for message in messages)
    with pytest.raises(tfrl.InputError, match="Name an env to play"):
        tfrl.evaluate(run.path)
    with pytest.raises(tfrl.InputError, match="Train it with --env"):
        tfrl.evaluate(run.path, "Pendulum-v1")
    with pytest.raises(tfrl.InputError, match=r"its actions are Box\(3.*, and here Box\(2"):
        plan_for("ppo", toy_envs.Target, run__init_from=run.path)


@pytest.mark.parametrize(
    ("algo", "env", "changes", "message"),
    [
        ("bc", "Target", {"data__path": None}, "Name them with --data"),
        ("bc", "Target", {"data__path": "nothing/*.csv"}, "There are no data at"),
        ("ppo", "Target", {}, "ppo cannot learn from data.path"),
        ("ppo", "Target", {"data__path": None, "data__reward": "x"}, "there is no data.path"),
        ("iql", "Target", {"network__memory": "gru"}, "Use one of bc"),
        ("bc", "Target", {"data__action_space": {"choices": 2}}, "for a table with no env"),
        ("bc", "Target", {"data__action_space": {"low": 2}}, "should be {choices: N} or"),
        ("bc", "Cue", {}, "no column 'observation_1'"),
        ("bc", None, {}, "run.eval_episodes needs an env"),
        ("sac", None, {}, "Name it with --env"),
    ],
)
def test_refusals(data, algo, env, changes, message):
    with pytest.raises(tfrl.InputError, match=message):
        plan_for(algo, env and f"tests.toy_envs:{env}", **{"data__path": data} | changes)
