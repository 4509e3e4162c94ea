"""Users' own algorithms."""

import ast
import re
import shutil

import numpy as np
import pytest

import tfrl
from tests import toy_algorithms, toy_envs
from tests.conftest import QUICK_REPLAY
from tests.inspecting import ROOT, command, last_checkpoint, same_learners, stop_at
from tests.serving.conftest import running_server
from tfrl.experiments.curves import read_curve
from tfrl.runs.folder import RunFolder

OURS = "tests.toy_algorithms:"
TD3 = f"{ROOT}/examples/td3.py:TD3"
HABIT = f"{ROOT}/examples/habit.py:HabitPPO"


@pytest.mark.parametrize(
    ("algo", "env", "changes"),
    [
        (OURS + "Vanilla", "tests.toy_envs:Masked", {"network__memory": "gru"}),
        (OURS + "WithKerasOptimizer", "Taxi-v4", QUICK_REPLAY),
        (
            TD3,
            "Pendulum-v1",
            QUICK_REPLAY
            | {"algorithm__prioritized": True, "network__normalize_observations": True}
            | {"run__jit": True},
        ),
    ],
)
@pytest.mark.quick("Vanilla", "Keras")
def test_an_algorithm_resumes_bit_for_bit_and_exports(train, algo, env, changes):
    changes = changes | {"run__steps": 400, "env__max_episode_steps": 20}
    half, whole = (train(algo, env, stop, **changes) for stop in (stop_at(200), []))
    assert not same_learners(half.path, whole.path)
    assert tfrl.resume(half.path).summary["exact_resume"]
    assert same_learners(half.path, whole.path)
    played = tfrl.evaluate(whole.path / "saved_model", env, 2)
    assert played.mean_return == pytest.approx(whole.summary["best_return"])


def test_an_on_policy_algorithm_learns_logs_and_keeps_its_settings(train):
    changes = {"algorithm__sharpness": "2", "optimizer__learning_rate": 0.02, "run__steps": 3000}
    run = train(toy_algorithms.Vanilla, toy_envs.Cue, network__memory="gru", **changes)
    folder = RunFolder(run.path)
    assert tfrl.evaluate(run.path, episodes=20).mean_return == 1
    assert set(read_curve(folder, "mine/sharpness")[1]) == {2}
    assert max(read_curve(folder, "mine/lag")[1]) < 1e-4
    settings = folder.read_config().algorithm
    assert (settings.name, settings.rollout_steps) == (OURS + "Vanilla", 8)
    assert "algorithm/extras/scale/0" in last_checkpoint(run.path)["learner"]["networks"]


def test_nested_spaces_and_masks_need_no_asking(train):
    assert train(OURS + "Vanilla", toy_envs.nested).summary["finished"]
    run = train(OURS + "Myopic", toy_envs.Masked, **QUICK_REPLAY, run__steps=1000)
    policy = tfrl.load(run.path)  # the env refuses a forbidden action
    for stochastic in (False, True):
        assert policy.act([0], action_mask=[1, 0, 0, 0, 1], stochastic=stochastic)[0].tolist() == [
            1,
            1,
        ]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("Absent", {}, "has no 'Absent'"),
        ("NoSettings", {}, "NoSettings' needs an inner class Settings"),
        ("NoUpdate", {}, r"NoUpdate' has no method update\(self, batch\)"),
        ("NoPolicy", {}, "NoPolicy' gave a Sequential"),
        ("NoProbabilities", {}, "NoProbabilities' .*Boltzmann gives no probabilities"),
        (
            "WideHead",
            {},
            r"WideHead' .*Boltzmann.explore gave \(3, 4\) for 3 rows; expected \(3, 2\)",
        ),
        ("VectorLoss", {}, r"VectorLoss' .*toy_algorithms.py, line \d+.*has shape \(256,\)"),
        ("Broadcasts", {}, r"Broadcasts' .*values has shape \(256, 1\)"),
        ("Unconnected", {}, "Unconnected' .*depends on no weight"),
        ("Branches", {}, r"Branches' .*toy_algorithms.py.*Use tf.cond"),
        ("Stateful", {}, "Stateful' .*the stateful op RandomUniform"),
        (
            "CallsAgain",
            {"network__torso": {"tests.toy_networks:Joined": {"cost": 1}}},
            "CallsAgain' .*between the loss and its step",
        ),
        ("LateLayer", {}, "LateLayer' .*Build every layer"),
        ("ScalarErrors", {}, r"ScalarErrors' gave shape \(\); expected TD errors"),
        ("Myopic", {"algorithm__prioritized": True}, "Myopic' gave None; expected TD errors"),
        ("NoMetrics", {}, "NoMetrics.loss should return a scalar and a dict"),
        ("VectorMetric", {}, r"VectorMetric' .*'mine/rewards' has shape \(8, 4\)"),
        ("Unstorable", {}, "Unstorable' cannot be stored"),
        ("Demanding", {}, "has no algorithm.depth"),
        ("Vanilla", {"algorithm__sharpnes": 1}, "Did you mean 'algorithm.sharpness'"),
        ("Vanilla", {"algorithm__sharpness": "very"}, "'algorithm.sharpness' cannot be 'very'"),
        ("Vanilla", {"run__device": ["cpu:0", "cpu:1"]}, "Vanilla trains on one device"),
        ("Myopic", {"network__memory": "gru"}, "Myopic cannot train network.memory"),
        ("Myopic", {"algorithm__n_steps": 3}, "Myopic cannot use algorithm.n_steps"),
    ],
)
def test_a_wrong_algorithm_is_named_before_training(train, tmp_path, name, changes, message):
    with pytest.raises(tfrl.InputError, match=message) as caught:
        train(OURS + name, "CartPole-v1", out=tmp_path / "run", **changes)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("is_attached", [True, False])
def test_an_extra_layer_trains_or_draws_a_notice(train, messages, is_attached):
    changes = {"algorithm__is_attached": is_attached, "algorithm__rollout_steps": 16}
    networks = last_checkpoint(train(OURS + "Auxiliary", "CartPole-v1", **changes).path)["learner"][
        "networks"
    ]
    assert networks[f"{'policy' if is_attached else 'algorithm'}/extra/bias"].any() == is_attached
    assert any("no extend.Optimizer trains" in text for text in messages) != is_attached


def test_a_target_starts_as_a_copy_of_the_inherited_policy(train, messages):
    parent = train(OURS + "Myopic", "CartPole-v1", **QUICK_REPLAY).path
    child = train(
        f"{ROOT}/tests/toy_algorithms.py:WithTarget",
        "CartPole-v1",
        run__init_from=parent,
        run__seed=1,
    ).path
    theirs, ours = (last_checkpoint(path)["learner"]["networks"] for path in (parent, child))
    np.testing.assert_array_equal(
        ours["algorithm/target/head/layer/kernel"], theirs["policy/head/layer/kernel"]
    )
    assert any("only its policy is taken" in text for text in messages)


def test_an_op_that_xla_lacks_is_explained(train, tmp_path):
    with pytest.raises(tfrl.RunError, match=r"(?s)PyFunc.*run.jit=false"):
        train(OURS + "Uncompilable", "CartPole-v1", out=tmp_path, run__jit=True)
    assert tfrl.resume(tmp_path, overrides={"run.jit": False}).summary["finished"]


@pytest.mark.parametrize(("weight", "keeps_to_it"), [(1, True), (0, False)])
@pytest.mark.slow
def test_a_term_added_to_ppo_works_with_memory_and_masks(train, weight, keeps_to_it):
    changes = {"algorithm__habit": 1, "algorithm__habit_weight": weight, "network__memory": "lstm"}
    changes |= {"algorithm__rollout_steps": 16, "optimizer__learning_rate": 0.01, "run__steps": 800}
    policy = tfrl.load(train(HABIT, toy_envs.Indifferent, **changes).path, checkpoint="last")
    chance = np.exp(policy.log_prob([0], [2, 1], action_mask=[1, 1, 1, 0, 1]))
    assert chance > 0.9 if keeps_to_it else chance < 0.5
    assert policy.act([0], action_mask=[1, 0, 0, 1, 0])[0].tolist() == [1, 0]


def test_the_manuals_algorithm_trains(train, tmp_path):
    page = (ROOT / "docs" / "extending.md").read_text()
    (tmp_path / "mine.py").write_text(re.search(r"```python\n(.+?)```", page, re.DOTALL)[1])
    run = train(f"{tmp_path}/mine.py:SmallActions", "Pendulum-v1", algorithm__rollout_steps=16)
    assert min(read_curve(RunFolder(run.path), "loss/effort")[1]) > 0


def test_td3_is_refused_discrete_actions(train):
    with pytest.raises(tfrl.InputError, match="TD3 cannot choose among discrete actions"):
        train(TD3, "CartPole-v1")


@pytest.mark.parametrize("example", ["td3", "habit", "attention"])
def test_the_examples_use_public_names_alone(example):
    source = (ROOT / "examples" / f"{example}.py").read_text()
    imports = [ast.unparse(x) for x in ast.walk(ast.parse(source)) if isinstance(x, ast.ImportFrom)]
    assert {line for line in imports if "tfrl" in line} <= {"from tfrl import extend, losses"}
    for module, name in re.findall(r"\b(extend|losses)\.(\w+)", source):
        assert name in getattr(tfrl, module).__all__


@pytest.mark.parametrize("module", ["extend", "losses"])
def test_the_manual_explains_each_public_name(module):
    page = (ROOT / "docs" / "extending.md").read_text()
    assert not [name for name in getattr(tfrl, module).__all__ if f"`{name}" not in page]


@pytest.mark.slow
def test_td3_trains_outside_the_checkout_and_serves_without_its_file(tmp_path):
    shutil.copy(ROOT / "examples" / "td3.py", tmp_path)
    flags = "--steps=1200", "--set=algorithm.policy_delay=3", "--set=network.hidden=[16]"
    done = command("train", "--algo", "td3:TD3", "--env", "Pendulum-v1", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    ours = ("Training", "  auto", "  observation", "step ", "Step ", "Next:", "  tensorb", "  tfrl")
    assert all(line.startswith(ours) for line in done.stderr.splitlines() if line)
    run = tmp_path / "runs" / "pendulum-td3"
    assert "policy_delay: 3" in (run / "config.yaml").read_text()

    (tmp_path / "td3.py").unlink()
    refused = command("evaluate", run, cwd=tmp_path)
    assert (refused.returncode, "Cannot import 'td3'" in refused.stderr) == (2, True)
    action, _ = tfrl.load(run / "saved_model").act([1, 0, 0])
    with running_server(run, tmp_path / "log") as server:
        _, reply = server.predict("pendulum-td3", {"instances": [[1, 0, 0]]})
    np.testing.assert_allclose(reply["predictions"][0], action, atol=1e-5)


@pytest.mark.slow
def test_td3_solves_pendulum(tmp_path):
    runs = [
        tfrl.train(algo=TD3, env="Pendulum-v1", steps=20_000, seed=n, out=tmp_path / str(n))
        for n in range(3)
    ]
    assert (
        np.mean([tfrl.evaluate(x.path, episodes=100, seed=10_000).mean_return for x in runs]) > -170
    )
