import itertools
import re
import shlex
import signal
import subprocess
import time

import numpy as np
import optuna
import psutil
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

import tfrl
from tests.conftest import ALGORITHMS, quick_settings
from tests.inspecting import ROOT, TFRL, command, plan_for
from tests.serving.conftest import running_server
from tfrl.config import yaml_text
from tfrl.config.loading import load_config
from tfrl.config.sections import Metric
from tfrl.experiments import search, tuning
from tfrl.experiments.space import Space
from tfrl.planning.defaults import task_of


def space_of(source, algo="ppo", env="CartPole-v1"):
    plan = plan_for(algo, env)
    source = source or plan.config.algorithm.search_space(task_of(plan.config, plan.facts))
    return Space(source, plan.request, plan.config), plan


def trials_in(folder):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/study.db").trials


def test_a_space_takes_its_types_from_the_keys(tmp_path):
    (tmp_path / "space.yaml").write_text(
        "algorithm:\n  epochs: {low: 2, high: 2e1}\n  entropy_weight: {low: 0, high: 1}\n"
        "optimizer.learning_rate: {low: 1e-5, high: 1e-2, log: true}\n"
        "network.hidden: [[16], [8, 8]]\n"
    )
    space, plan = space_of(tmp_path / "space.yaml")
    assert list(space.distributions.values()) == [
        IntDistribution(2, 20),
        FloatDistribution(0, 1),
        FloatDistribution(1e-5, 1e-2, log=True),
        CategoricalDistribution(["[16]", "[8, 8]"]),
    ]
    assert space.overrides(space.parameters_of(plan.config))["network.hidden"] == [16]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"algorithm.epoch": [1]}, "Did you mean 'algorithm.epochs'"),
        ({"algorithm.gamma": {"low": 0.5, "high": 2}}, "cannot be 2"),
        ({"algorithm.gamma": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ({"algorithm.gamma": {"low": 0}}, "expected a list of choices"),
        ({"algorithm.gamma": 0.9}, "expected a list of choices"),
        ({"run.seed": [1, 2]}, "cannot be searched"),
    ],
)
def test_a_wrong_space_is_refused(source, message):
    with pytest.raises(tfrl.InputError, match=message):
        space_of(source)


@pytest.mark.parametrize("algo", [*ALGORITHMS, "examples/td3.py:TD3"])
def test_every_algorithm_has_a_space(algo):
    assert len(space_of(None, algo, "Pendulum-v1")[0].distributions) > 3


def test_finalists_that_are_no_better_rarely_claim_a_gain():
    generator, metric = np.random.default_rng(0), Metric("cost", -1)

    def claims(gain):
        scores = generator.normal(size=(1 + tuning._FINALISTS, tuning._SEEDS))
        scores[1:] -= gain
        finalists = [tuning.Finalist(0, {}, 0, list(own), own.mean()) for own in scores]
        return tuning.is_clear_gain(tuning.choose(finalists, metric), finalists[0], metric)

    assert np.mean([claims(0) for _ in range(4000)]) < 0.05
    assert np.mean([claims(4) for _ in range(200)]) > 0.95


def test_hopeless_trials_are_pruned_and_the_first_is_the_users_own(tmp_path, monkeypatch):
    """The runs are scripted: each scores its discount, at evaluations that fall off the tenths."""
    trained = []

    def run_jobs(plan, jobs, total, at_once, when_done):
        for job in jobs:
            trained.append(score := job.config.algorithm.gamma)
            rows = [{"step": 20 * n + len(trained), "eval/return": score} for n in range(1, 11)]
            job.is_pruned = any(job.is_hopeless(rows[:n]) for n in range(1, 11))
            job.folder.path.mkdir(parents=True)
            job.folder.write_summary({"steps": 200, "best_metric": score})
            when_done(job)

    monkeypatch.setattr(search, "run_jobs", run_jobs)
    space, plan = space_of({"algorithm.gamma": {"low": 0.1, "high": 0.9}})
    for total in (8, 14):
        search.Search(plan, space, tmp_path).run(total, 1, [plan.config])
    trials = trials_in(tmp_path)
    assert (len(trials), trained[0], len(set(trained))) == (14, 0.99, 14)
    for trial in trials[3:]:
        earlier = [x.value for x in trials[: trial.number] if x.state == TrialState.COMPLETE]
        assert (trial.state == TrialState.PRUNED) == (trained[trial.number] < np.median(earlier))
    assert {trial.state for trial in trials[3:]} == {TrialState.PRUNED, TrialState.COMPLETE}
    with pytest.raises(tfrl.InputError, match=r"holds another search.*algorithm\.gamma"):
        search.Search(plan, space_of({"algorithm.gamma": [0.5]})[0], tmp_path)


@pytest.mark.slow
def test_a_failed_trial_or_a_killed_search_loses_nothing_else(tmp_path):
    fates = {"diverges": "NaN", "raises": "simulator is gone", "is killed": "signal 9"}
    (tmp_path / "space.yaml").write_text(yaml_text.dump({"env.kwargs.fate": ["lives", *fates]}))
    settings = quick_settings("a2c", algorithm__normalize_rewards=False, run__steps=2000)
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    out = tmp_path / "search"
    arguments = [*TFRL, "tune", "--algo=a2c", "--env=tests.experiment_envs:Fated", *flags]
    arguments += ["--trials=12", "--jobs=2", "--space", tmp_path / "space.yaml", "--out", out]

    process = subprocess.Popen(arguments, cwd=ROOT)
    while not (out / "trials" / "trial-4" / "summary.json").exists():
        assert process.poll() is None
        time.sleep(0.02)
    children = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGKILL)
    process.wait()
    before = trials_in(out)
    assert TrialState.RUNNING in {trial.state for trial in before}
    done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not psutil.wait_procs(children, 1)[1]

    trials = trials_in(out)
    assert len(trials) == 12
    assert all(x == trials[x.number] for x in before if x.state.is_finished())
    assert {x.params.get("env.kwargs.fate") for x in trials} >= fates.keys()
    for trial in trials:
        if reason := fates.get(trial.params.get("env.kwargs.fate")):
            assert (trial.state, reason in trial.user_attrs["error"]) == (TrialState.FAIL, True)
        else:
            assert trial.state in (TrialState.COMPLETE, TrialState.PRUNED)


@pytest.mark.slow
def test_twelve_trials_mend_a_poor_config(tmp_path):
    poor = {"optimizer.learning_rate": 0.3, "algorithm.gamma": 0.5}
    task = {"algo": "ppo", "env": "CartPole-v1", "steps": 20_000}
    result = tfrl.tune({}, **task, overrides=poor, trials=12, jobs=2, out=tmp_path)
    print(result)
    assert result.is_clear_gain
    assert result.best.mean > result.finalists[0].mean + 200
    assert {load_config(x).run.seed for x in tmp_path.glob("trials/*/config.yaml")} == {0}
    again = tfrl.train(result.best_config, seed=77, out=tmp_path / "again")
    assert again.summary["best_return"] > 300


@pytest.mark.slow
def test_no_gain_is_claimed_over_a_good_config(tmp_path):
    result = tfrl.tune("cartpole-ppo", steps=30_000, trials=6, jobs=2, out=tmp_path)
    print(result)
    assert result.finalists[0].mean > 475
    assert not result.is_clear_gain


@pytest.mark.slow
def test_the_guide(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    page = (ROOT / "docs" / "experiments.md").read_text().partition("\n## Held-out")[0]
    blocks = re.findall(r"```sh\n(.+?)```", page, re.DOTALL)
    *steps, serve, curl = itertools.chain.from_iterable(map(str.splitlines, blocks))
    for step in steps:
        done = command(*shlex.split(step)[1:], cwd=tmp_path)
        print(step, done.stdout, sep="\n")
        assert done.returncode == 0, done.stderr
    assert "compare" in steps[-1]
    assert min(map(float, re.findall(r" 3 +(\S+) ", done.stdout))) > 40
    body, route = re.search(r"-d '(.+)' http://[^/]+(\S+)", curl).groups()
    with running_server(tmp_path / shlex.split(serve)[2], tmp_path / "log") as server:
        reply = server.request("POST", route, yaml_text.parse(body, "the guide").value)
    assert reply == (200, {"predictions": [2]})
