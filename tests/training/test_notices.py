import pytest

import tfrl
from tests.inspecting import stop_at

TOYS, ENVS = "tests.toy_envs", "tests.experiment_envs"
RUN = {"run__steps": 2000, "run__eval_every": 400, "run__eval_episodes": 10}
QUICKLY = {"optimizer__learning_rate": 0.01}
UNSTABLE = {"algorithm__critic_learning_rate": 3, "algorithm__tau": 1, "algorithm__gamma": 0.9}
UNSTABLE |= {"network__hidden": [16, 16], "network__layer_norm": False}

DESERVED = {
    "No episode has ended": ("a2c", f"{TOYS}:Forever", {"run__eval_max_steps": 10}),
    "never varied": ("a2c", f"{TOYS}:Toy", {}),
    "entropy collapsed": ("ppo", "CartPole-v1", {"optimizer__learning_rate": 1}),
    "at their bounds": ("ppo", f"{ENVS}:Throttle", {"optimizer__learning_rate": 0.03}),
    "critic explains nothing": ("ppo", f"{ENVS}:Lottery", {}),
    "values diverge": ("sac", "Pendulum-v1", UNSTABLE | {"run__eval_episodes": 0}),
    "far below training": ("ppo", f"{ENVS}:Costly", QUICKLY | {"eval_env__kwargs": {"pay": -1}}),
    "no better than random": ("ppo", f"{ENVS}:Lottery", {}),
}


@pytest.mark.parametrize("words", DESERVED)
@pytest.mark.quick("diverge", "bounds", "ended", "random")
def test_a_notice_is_given_once_where_it_is_deserved(train, messages, words):
    algo, env, changes = DESERVED[words]
    part = train(algo, env, stop_at(1500), **RUN | changes)
    [notice] = (text for text in part.summary["notices"] if words in text)
    assert [text for text in tfrl.resume(part.path).summary["notices"] if words in text] == [notice]
    assert [text for text in messages if words in text] == [notice]


@pytest.mark.parametrize("episodes", [10, 0])
@pytest.mark.parametrize("env", [f"{ENVS}:Costly", f"{TOYS}:Target"])
@pytest.mark.quick("Target")
def test_a_task_that_is_solved_early_draws_none(train, env, episodes):
    changes = RUN | QUICKLY | {"run__steps": 6000, "run__eval_episodes": episodes}
    run = train("ppo", env, run__jit=True, **changes)
    assert tfrl.evaluate(run.path).mean_return > (4.9 if "Costly" in env else -0.15)
    assert run.summary["notices"] == []


@pytest.mark.slow
def test_nor_does_one_that_was_solved_before_the_run(train):
    parent = train("ppo", f"{ENVS}:Costly", **RUN | {"optimizer__learning_rate": 0.1})
    child = train("ppo", f"{ENVS}:Costly", run__init_from=parent.path, **RUN)
    assert (child.summary["last_return"], child.summary["notices"]) == (5, [])
