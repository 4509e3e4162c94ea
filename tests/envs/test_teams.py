"""Several agents in one env."""

import contextlib
import csv
import importlib
import re
import subprocess
import sys

import numpy as np
import pytest

import tfrl
from examples.batteries import Batteries
from tests.conftest import ALGORITHMS
from tests.inspecting import ROOT, command, plan_for, same_learners, stop_at
from tests.serving.conftest import running_server
from tests.team_envs import BEST_RETURN, Visitors
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED
from tfrl.trainers.environments import open_envs

VISITORS = "tests.team_envs:Visitors"
LETTERS = {RESET: ".", RUNNING: "-", TERMINATED: "X", TRUNCATED: "T"}


def repeat_cue(observation):
    return int(observation[2])


@pytest.mark.parametrize("backend", ["sync", "subprocess"])
def test_each_agent_keeps_to_its_own_row(backend):
    plan = plan_for("ppo", VISITORS, env__count=2, env__backend=backend, env__workers=2)
    statuses, seen = [], np.zeros((8, 3))
    with contextlib.closing(open_envs(plan, 0)) as env:
        for time in [*range(9), 0]:
            # Only the second env's agents answer rightly.
            steps = env.step(
                {"action": np.where(np.arange(8) < 4, 1 - seen[:, 2], seen[:, 2]).astype(int)}
            )
            seen, acted = steps.inputs["observation"].copy(), steps.status != RESET
            assert seen[acted, :2].tolist() == [[row % 4, time] for row in np.flatnonzero(acted)]
            assert steps.reward.tolist() == (acted & (np.arange(8) >= 4)).tolist()
            statuses.append([LETTERS[status] for status in steps.status])
    expected = [".-------T.", ".-X..-X...", "....---X..", ".........."]
    assert list(map("".join, zip(*statuses, strict=True))) == expected * 2


def test_a_rule_is_scored_and_recorded_for_each_agent(tmp_path):
    result = tfrl.record(repeat_cue, tmp_path / "a.csv", env=Visitors(), episodes=2)
    assert result.returns == [BEST_RETURN] * 2 and result.mean_length == BEST_RETURN
    assert result.info == {"return/host": 8, "return/early": 4, "return/late": 4}
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    late = [(x["observation_1"], x["reward"], x["terminated"]) for x in rows if x["episode"] == "2"]
    assert late[-2:] == [("6.0", "1.0", "1"), ("7.0", "", "")]
    assert len({row["episode"] for row in rows}) == 8


@pytest.mark.parametrize(("algo", "swapped"), [("ppo", False), ("ppo", True), ("impala", False)])
@pytest.mark.quick("ppo")
def test_defaults_learn_unless_agents_are_paid_for_each_others_cues(tmp_path, algo, swapped):
    keys = {"env.kwargs.swapped": swapped, "run.eval_every": 0, "run.jit": False}
    run = tfrl.train(algo=algo, env=VISITORS, steps=8000, out=tmp_path, overrides=keys)
    share = tfrl.evaluate(run.path, episodes=40, seed=100).mean_return / BEST_RETURN
    assert share < 0.75 if swapped else share == pytest.approx(1)


@pytest.mark.parametrize("algo", [*ALGORITHMS, "dqn"])
@pytest.mark.quick("reinforce")
def test_every_algorithm_takes_masks_memory_and_an_index(train, algo):
    keys = {"env__kwargs": {"masked": True}, "env__agent_index": True, "network__memory": "gru"}
    keys |= {"algorithm__sequence_steps": 4} if algo in ("sac", "silcr", "dqn") else {}
    run = train(algo, VISITORS, **keys)
    assert run.summary["updates"] and run.summary["last_return"] > 0
    if algo == "reinforce":  # one episode of each of four envs, and only the steps that were played
        assert run.summary["steps"] == run.summary["updates"] * 4 * 16


def test_an_agent_that_joins_is_scored_with_a_blank_memory(train):
    run = train("a2c", VISITORS, network__memory="lstm", run__steps=20)
    policy = tfrl.load(run.path)

    class OneByOne:
        act = policy.act

    together, alone = (tfrl.evaluate(x, Visitors, episodes=30) for x in (policy, OneByOne()))
    assert together == alone


@pytest.mark.parametrize(("algo", "backend"), [("ppo", "subprocess"), ("sac", "sync")])
@pytest.mark.quick("ppo")
def test_a_central_critic_resumes_exactly_and_stays_out_of_the_export(train, algo, backend):
    keys = {"network__critic_only": ["global_state"], "env__backend": backend, "run__steps": 600}
    whole, part = train(algo, VISITORS, **keys), train(algo, VISITORS, stop_at(250), **keys)
    assert tfrl.resume(part.path).summary["exact_resume"]
    assert same_learners(whole.path, part.path)

    export, policy = tfrl.load(whole.path / "saved_model"), tfrl.load(whole.path)
    assert list(export.metadata["example_inputs"]) == ["observation"]
    assert export.act([0, 1, 1])[0] in (0, 1)
    values = {policy.value({"observation": [0, 1, 1], "global_state": [x] * 4}) for x in (0, 1)}
    assert len(values) == 2


@pytest.mark.parametrize(
    ("env", "changes", "message"),
    [
        (VISITORS, {"env__kwargs": {"fault": "spaces"}}, "for 'late'. Make them alike"),
        (VISITORS, {"env__kwargs": {"fault": "nan"}}, "for late, 'observation' holds NaN"),
        (VISITORS, {"env__kwargs": {"fault": "scalar"}}, "each a dict by agent"),
        (VISITORS, {"env__kwargs": {"fault": "late mask"}}, "that of reset has none"),
        ("tests.team_envs:Lingering", {"env__kwargs": {"fault": "lingers"}}, "'early' has ended"),
        (VISITORS, {"env__backend": "graph"}, "graph"),
        (VISITORS, {"env__backend": "native"}, "native"),
        ("pettingzoo.classic.tictactoe_v3:env", {}, "turn-based .* Name its parallel_env"),
        ("CartPole-v1", {"env__agent_index": True}, "has one agent"),
    ],
)
def test_refusals(env, changes, message):
    with pytest.raises(tfrl.InputError, match=message):
        plan_for("ppo", env, **changes)


def test_a_turn_based_env_is_taken_once_a_wrapper_has_converted_it():
    wrappers = ["pettingzoo.utils:aec_to_parallel"]
    plan = plan_for("ppo", "mpe2.simple_spread_v3:env", env__wrappers=wrappers)
    assert (len(plan.facts.spaces.agents), plan.facts.time_limit) == (3, 25)


def test_a_reward_for_an_agent_that_did_not_act_draws_a_notice(messages):
    result = tfrl.evaluate(repeat_cue, Visitors(fault="stray"), 2)
    assert result.mean_return == BEST_RETURN
    assert sum("did not act" in text for text in messages) == 1


def test_max_cycles_ends_an_episode_and_one_agents_return_can_pick_the_export(train):
    run = train("reinforce", "tests.team_envs:Endless", run__eval_metric="return/host")
    assert run.summary["steps"] == run.summary["updates"] * 4 * 8
    assert tfrl.evaluate(run.path / "saved_model", "tests.team_envs:Endless", 2).mean_length == 8


@pytest.mark.slow
def test_the_manuals_example_needs_roles(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    guide = re.search(r"```sh\n(.+?)```", (ROOT / "docs/agents.md").read_text(), re.DOTALL)[1]
    check, training, evaluation, script = (line.split()[1:] for line in guide.splitlines())
    assert "battery_0, battery_1" in command(*check, cwd=tmp_path).stdout
    assert command(*training, cwd=tmp_path).returncode == 0
    assert re.search(r"mean return +-?0.00 ", command(*evaluation, cwd=tmp_path).stdout)
    assert "need 1, on" in subprocess.check_output(
        [sys.executable, *script], cwd=tmp_path, text=True
    )

    # Alike agents all act alike, so a need of one or two costs at least one.
    alike = tfrl.train(algo="ppo", env=Batteries, steps=50_000, out=tmp_path / "alike")
    assert tfrl.evaluate(alike.path, episodes=30).mean_return < -10


@pytest.mark.slow
def test_an_env_of_pettingzoos_plays_through_the_server(train, tmp_path):
    name, keys = "pettingzoo.sisl.pursuit_v6", {"max_cycles": 20}
    run = train("ppo", f"{name}:parallel_env", env__kwargs=keys, env__count=1, run__steps=500)
    env, total = importlib.import_module(name).parallel_env(**keys), 0
    observations, _ = env.reset(seed=0)
    with running_server(run.path, tmp_path / "log", "--name=pursuit") as server:
        while env.agents:
            rows = [observations[agent].tolist() for agent in env.agents]
            actions = server.predict("pursuit", {"instances": rows})[1]["predictions"]
            observations, rewards, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
            total += np.mean(list(rewards.values()))
    played = tfrl.evaluate(run.path, episodes=1, video=tmp_path / "a.gif")
    assert played.mean_return == pytest.approx(total)
    assert tfrl.compare([run.path], episodes=2)[0].info["return/pursuer_7"]
