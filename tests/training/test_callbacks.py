import copy
import dataclasses
import json
import signal

import numpy as np
import pytest

import tfrl
from tests.inspecting import same_learners, stop_at
from tfrl.runs.metrics_table import read_rows

LEVELS = "tests.experiment_envs:Levels"
OFTEN = {"run__steps": 600, "run__log_every": 100, "run__eval_every": 150}


def curriculum(progress):
    """It keeps nothing itself, and leans on all that a resume must bring back."""
    if progress.evaluation:
        by = np.float32(progress.metrics["episode/return"] % 1)
        progress.log("level", progress.call_envs("raise_level", by)[0])


@pytest.mark.parametrize("backend", ["sync", pytest.param("subprocess", marks=pytest.mark.slow)])
def test_a_curriculum_resumes_bit_for_bit(train, tmp_path, backend):
    changes = OFTEN | {"env__backend": backend, "env__workers": 2, "algorithm__rollout_steps": 2}
    whole = train("a2c", LEVELS, [curriculum], **changes)

    def interrupt(progress):
        if 400 <= progress.steps < 500:
            signal.raise_signal(signal.SIGINT)

    part = train("a2c", LEVELS, [curriculum, *stop_at(200)], **changes)
    with pytest.raises(KeyboardInterrupt):
        tfrl.resume(part.path, callbacks=[curriculum, interrupt])
    assert tfrl.resume(part.path, callbacks=[curriculum]).summary["exact_resume"]
    assert same_learners(whole.path, part.path)
    ours, theirs = (
        [x["level"] for x in read_rows(run.path / "metrics.csv") if "level" in x]
        for run in (part, whole)
    )
    assert ours == theirs == sorted(set(ours))
    assert len(ours) == 4
    assert not same_learners(whole.path, train("a2c", LEVELS, **changes).path)


def test_a_restarted_worker_gets_the_calls_again(train, tmp_path):
    levels = []
    changes = {
        "env__backend": "subprocess",
        "env__workers": 2,
        "env__kwargs": {"crash_file": str(tmp_path / "crashed")},
    }
    train(
        "a2c",
        LEVELS,
        [lambda x: levels.append(x.call_envs("raise_level", 1))],
        run__steps=300,
        **changes,
    )
    assert (tmp_path / "crashed").exists()
    assert levels == [[1] * 4, [2] * 4, [3] * 4]


@pytest.mark.parametrize("algo", ["impala", "sac"])
@pytest.mark.slow
def test_calls_reach_every_kind_of_trainer_and_outlast_a_resume(train, algo):
    def once(progress):
        progress.call_envs("raise_level", by=3)
        return False

    seen = []
    run = train(algo, LEVELS, [once], run__steps=800, run__eval_episodes=0)
    tfrl.resume(run.path, callbacks=[seen.append])
    assert {x.metrics["info/level"] for x in seen[1:] if "info/level" in x.metrics} == {3}


def test_what_a_callback_sees_and_does(train):
    arguments = (1, (2.5, None), {3: {"a"}}, np.int8(4)), {"method": [True]}
    seen, values = [], []

    def look(progress):
        seen.append(copy.deepcopy(progress))
        assert json.dumps(dataclasses.asdict(progress))
        assert repr(progress.call_envs("echo", *arguments[0], **arguments[1])[3]) == repr(arguments)
        values.append(progress.policy.value([0, 0]))
        if progress.evaluation and progress.steps >= 600:
            assert tfrl.evaluate(progress.policy, episodes=2) == progress.evaluation
        for mistake, message in [
            (lambda: progress.call_envs("set_level"), "has no method 'set_level'"),
            (lambda: progress.call_envs("echo", len), "cannot store a builtin"),
            (lambda: progress.log("step", 1), "cannot take the name"),
            (lambda: progress.log("=1+1", 1), "cannot take the name"),
            (lambda: progress.log("name", "3"), "expected one number"),
            (lambda: seen[0].log("name", 1), "only during the callback"),
        ]:
            with pytest.raises(tfrl.InputError, match=message):
                mistake()
        with pytest.raises(tfrl.RunError, match=r"The fail of .* raised OSError: jammed"):
            progress.call_envs("fail")

    run = train("a2c", LEVELS, [look], env__backend="subprocess", **OFTEN)
    assert [bool(x.evaluation) for x in seen] == [False, True, True, False, True, True]
    assert [x.metrics.get("eval/return") for x in seen] == [
        x.evaluation and x.evaluation.mean_return for x in seen
    ]
    assert len(set(values)) == 6
    assert values[-1] == pytest.approx(tfrl.load(run.path, checkpoint="last").value([0, 0]))


@pytest.mark.parametrize("backend", ["graph", "native"])
def test_envs_that_cannot_be_called_say_so(train, backend):
    with pytest.raises(tfrl.InputError, match=f"env.backend is {backend}"):
        train("a2c", "CartPole-v1", [lambda x: x.call_envs("close")], env__backend=backend)


def test_only_false_ends_a_run_and_a_handle_stays_in_its_worker(train):
    answers, results = iter([0, [], "", np.False_]), []
    callbacks = [
        lambda progress: results.append(progress.call_envs("lock")),
        lambda _: next(answers),
    ]
    changes = {"env__backend": "subprocess", "env__workers": 1, "run__log_every": 20}
    run = train("a2c", "tests.experiment_envs:Levels", callbacks, run__steps=1000, **changes)
    assert (run.summary["stopped_by"], results) == ("callback", [[None] * 4] * 4)
