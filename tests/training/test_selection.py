"""Which policy a run keeps, and when the run ends."""

import pytest

import tfrl
from tests.experiment_envs import Costly
from tests.inspecting import same_learners, stop_at
from tfrl.runs.metrics_table import read_rows

COSTLY = "tests.experiment_envs:Costly"
LEARNS = {"optimizer__learning_rate": 0.01, "run__eval_every": 100, "run__log_every": 100}


def test_selecting_on_held_out_data_avoids_a_policy_that_overfits(train):
    settings = {"network__normalize_observations": False, "optimizer__learning_rate": 0.02}
    settings |= {"run__steps": 2500, "run__eval_every": 150, "run__eval_episodes": 64}
    settings |= {"algorithm__entropy_weight": 0.1}  # or it may settle before it finds the quirk
    env = "tests.experiment_envs:Quirk"
    naive = train("ppo", env, **settings)
    careful = train("ppo", env, eval_env__kwargs={"period": "validation"}, **settings)
    assert same_learners(naive.path, careful.path)

    paths, on_test = [naive.path, careful.path], {"env.kwargs.period": "test"}
    first, second = (group.mean for group in tfrl.compare(paths, overrides=on_test, episodes=200))
    assert first < 0.3 < 0.7 < second
    recorded = tfrl.load(careful.path / "saved_model").metadata
    assert recorded["steps"] < tfrl.load(naive.path).metadata["steps"]
    again = tfrl.evaluate(careful.path / "saved_model", env, episodes=64).mean_return
    assert again == recorded["score"] == careful.summary["best_return"]


@pytest.mark.parametrize("backend", ["sync", "subprocess"])
def test_eval_env_is_laid_over_env(train, backend):
    changes = {"eval_env__kwargs": {"pay": 10}, "eval_env__max_episode_steps": 3} | LEARNS
    run = train("ppo", COSTLY, env__kwargs={"pay": 2, "width": 4}, env__backend=backend, **changes)
    assert run.summary["best_return"] == tfrl.evaluate(run.path).mean_return == 30
    assert tfrl.evaluate(run.path, overrides={"env.kwargs.pay": 1}).mean_return == 3
    assert max(row.get("episode/return", 0) for row in read_rows(run.path / "metrics.csv")) <= 10


def test_a_callable_eval_env_must_be_given_again(train):
    def make():
        return Costly(pay=10)

    run = train("ppo", COSTLY, eval_env=make, **LEARNS)
    for command in (lambda: tfrl.resume(run.path, steps=400), lambda: tfrl.evaluate(run.path)):
        with pytest.raises(tfrl.InputError, match="Give it again"):
            command()
    assert tfrl.resume(run.path, eval_env=make, steps=400).summary["last_return"] == 50


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"eval_env": "CartPole-v1"}, r"eval_env must have the spaces.*shape \(4,\)"),
        ({"eval_env__kwargs": {"width": 2}}, "the bounds of 'observation' differ"),
        ({"eval_env__kwargs": {"with": 2}}, "eval_env: Cannot make"),
        ({"run__eval_metric": "-cots"}, "Did you mean 'cost'"),
        ({"run__patience": 2, "run__eval_episodes": 0}, "run.patience needs evaluations"),
        ({"run__target": 0, "run__eval_every": 0}, "run.target needs evaluations before the end"),
    ],
)
def test_an_evaluation_that_cannot_work_is_refused(train, tmp_path, changes, message):
    with pytest.raises(tfrl.InputError, match=message):
        train("ppo", COSTLY, **changes)
    assert not list(tmp_path.iterdir())


def test_a_metric_picks_the_highest_or_the_lowest(train):
    parent = train("ppo", COSTLY, env__kwargs={"pay": -1}, **LEARNS)
    changes = LEARNS | {"run__init_from": parent.path, "run__steps": 1000}
    for metric, expected in [("cost", 5), ("-cost", 0)]:
        run = train("ppo", COSTLY, run__eval_metric=metric, **changes)
        assert run.summary["last_return"] == 5
        assert run.summary["best_metric"] == run.summary["best_return"] == expected
        assert tfrl.evaluate(run.path / "saved_model", COSTLY).info["cost"] == expected


@pytest.mark.parametrize(
    "changes",
    [
        {"run__target": 5},
        {"run__target": 0.5, "run__eval_metric": "-cost", "env__kwargs": {"pay": -1}},
    ],
)
def test_a_target_ends_the_run_for_good(train, changes):
    seen = []
    run = train("ppo", COSTLY, [seen.append], run__steps=10**6, **LEARNS, **changes)
    assert (run.summary["stopped_by"], run.summary["finished"]) == ("target", True)
    assert seen[-1].steps == run.summary["steps"] < 1000
    assert seen[-1].evaluation.info["cost"] == run.summary["best_metric"]
    assert tfrl.resume(run.path, steps=10**7).summary == run.summary


def test_patience_counts_across_a_resume_and_can_be_raised(train):
    changes = LEARNS | {"run__steps": 10**6, "run__patience": 4, "run__log_every": 50}
    whole = train("ppo", "tests.toy_envs:Toy", **changes)
    assert whole.summary["stopped_by"] == "patience"
    assert sum("eval/return" in row for row in read_rows(whole.path / "metrics.csv")) == 5

    part = train("ppo", "tests.toy_envs:Toy", stop_at(250), **changes)
    assert (part.summary["stopped_by"], part.summary["finished"]) == ("callback", False)
    assert tfrl.resume(part.path).summary["stopped_by"] == "patience"
    assert same_learners(whole.path, part.path)
    assert tfrl.resume(part.path, overrides={"run.patience": 6}).summary["steps"] >= 700


def test_the_time_limit_counts_across_a_resume(train, tmp_path):
    changes = {"run__steps": 10**9, "run__max_seconds": 1e-3, "out": tmp_path}
    run = train("a2c", COSTLY, **changes)
    assert run.summary["stopped_by"] == "max_seconds"
    assert tfrl.load(run.path / "saved_model").metadata["score"] == run.summary["best_return"]
    assert train("a2c", COSTLY, resume=True, **changes).summary == run.summary
    limit = run.summary["seconds"] + 1
    longer = tfrl.resume(run.path, overrides={"run.max_seconds": limit}).summary
    assert (longer["stopped_by"], longer["seconds"] >= limit) == ("max_seconds", True)
    assert longer["steps"] > run.summary["steps"]


def test_a_warm_up_does_not_use_up_patience(train):
    changes = {"run__patience": 2, "run__eval_every": 32, "algorithm__warmup_steps": 200}
    summary = train("sac", "tests.toy_envs:Toy", run__steps=1000, **changes).summary
    assert (summary["stopped_by"], summary["updates"] > 0) == ("patience", True)


def test_a_metric_that_some_episodes_lack_meets_no_target(train):
    changes = {"run__eval_metric": "cost", "run__target": 0, "run__eval_every": 100}
    summary = train("a2c", "tests.experiment_envs:Chatty", **changes).summary
    assert (summary["stopped_by"], summary["best_metric"]) == ("steps", None)
    assert "lacks 'cost'" in summary["notices"][0]
