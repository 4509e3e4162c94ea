"""Envs as users bring them: masked, sloppy, broken, or awkward to run."""

import gymnasium as gym
import numpy as np
import psutil
import pytest
import tensorflow as tf
from gymnasium import spaces

import tfrl
from tests import toy_envs
from tests.conftest import ALGORITHMS
from tests.inspecting import last_checkpoint, plan_for, same_learners
from tfrl.config.loading import load_env_settings
from tfrl.experiments.curves import read_curve
from tfrl.planning import check as checking
from tfrl.runs.folder import RunFolder
from tfrl.trainers.environments import open_envs

FAULTY = "tests.toy_envs:Faulty"


def workers():
    return [p for p in psutil.Process().children() if "tfrl.envs.vector.worker" in p.cmdline()]


@pytest.mark.parametrize(
    ("algo", "kwargs", "changes"),
    [
        ("ppo", {"source": "info", "as_tuple": True}, {"network__memory": "gru"}),
        ("a2c", {"source": "method"}, {"env__backend": "subprocess"}),
        ("reinforce", {"source": "observation"}, {"env__max_episode_steps": 5}),
        ("a3c", {"source": "method", "as_tuple": True}, {}),
        ("impala", {"source": "observation"}, {"network__memory": "lstm"}),
        ("sac", {"source": "info"}, {}),
        ("silcr", {"source": "method"}, {}),
    ],
)
@pytest.mark.quick("ppo", "sac")
def test_masks_hold_in_training_evaluation_and_export(train, algo, kwargs, changes):
    run = train(algo, "tests.toy_envs:Masked", env__kwargs=kwargs, **changes)
    policy = tfrl.load(run.path / "saved_model")
    result = tfrl.evaluate(policy, "tests.toy_envs:Masked", stochastic=True)
    assert result.mean_length == 5

    observation, _ = toy_envs.Masked(**kwargs).reset(seed=0)
    assert policy.act(observation, action_mask=[0, 0, 1, 1, 0])[0].tolist() == [3, 0]
    with pytest.raises(tfrl.InputError, match="allows no action"):
        policy.act(observation, action_mask=[1, 1, 1, 0, 0])


def test_a_nested_mask_follows_the_order_of_the_space(train):
    run = train("a2c", toy_envs.NestedMask)
    assert run.summary["best_return"] == 5
    masks = ({"move": np.eye(2), "fire": np.eye(2)[::-1]}, None)
    (choices, _), _ = tfrl.load(run.path).act_batch(np.zeros((2, 1)), action_mask=masks)
    assert (choices["move"].tolist(), choices["fire"].tolist()) == ([0, 1], [1, 0])


def test_masks_that_cannot_apply_are_not_dropped_in_silence(messages):
    class Switches(toy_envs.Toy):
        action_space = gym.spaces.MultiBinary(2)

        def action_masks(self):
            return [True, False, True, True]

    plan_for("ppo", Switches)
    assert any("are ignored" in text and "MultiDiscrete" in text for text in messages)


def test_a_mask_that_allows_nothing_names_the_env():
    with pytest.raises(tfrl.InputError, match=r"Masked, at step 2 .*allows no action"):
        plan_for("ppo", "tests.toy_envs:Masked", env__kwargs={"empty_at": 2})


def test_sloppy_envs_and_every_host_backend_give_the_clean_result(train):
    clean = train("a2c", "CartPole-v1")
    assert same_learners(clean.path, train("a2c", toy_envs.Sloppy).path)
    in_workers = train("a2c", "CartPole-v1", env__backend="subprocess", env__workers=3)
    assert same_learners(clean.path, in_workers.path)
    assert clean.summary["best_return"] == in_workers.summary["best_return"]


@pytest.mark.parametrize("backend", ["sync", "subprocess"])
@pytest.mark.quick("sync")
def test_an_env_that_uses_global_generators_is_repeatable(train, backend):
    runs = [
        train("a2c", toy_envs.GlobalNoise, env__backend=backend, run__eval_every=n) for n in (0, 50)
    ]
    assert same_learners(*(run.path for run in runs))


def test_one_instance_is_not_shared_with_evaluation(train, tmp_path):
    env = toy_envs.Toy()
    with pytest.raises(tfrl.InputError, match="same env twice"):
        train("a2c", lambda: env, out=tmp_path / "run", env__count=1)
    assert not (tmp_path / "run").exists()


def test_an_encoder_that_does_not_fit_is_named(train):
    with pytest.raises(tfrl.InputError, match=r"^The encoder of 'observation' .* shape \(3, 4\)"):
        train("a2c", "CartPole-v1", network__encoder="keras.layers:GlobalMaxPooling2D")


def test_an_envs_own_vector_form_trains(train):
    seen = []
    train("a2c", "CartPole-v1", [seen.append], env__backend="native", env__max_episode_steps=6)
    assert seen[-1].episode_return == 6


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (toy_envs.OldStep, "does not return five values.*terminated, truncated"),
        (toy_envs.OldReset, r"reset\(\*, seed=None"),
        (object, "not a gymnasium.Env"),
        (toy_envs.WrongShape, r"has shape \(3,\), but its space has shape \(1,\)"),
        (toy_envs.OutOfRange, "is 3, outside its space"),
        (toy_envs.Fractions, "holds fractions.*float dtype"),
        (toy_envs.LateMask, "that of reset has none"),
        ("CartPol-v1", "Did you mean 'CartPole-v1'"),
        ("LunarLander-v2", "Did you mean 'LunarLander-v3'"),
        ("tests.toy_envs:Forevr", "Did you mean 'Forever'"),
        ("no_such_module:Env", "Cannot import 'no_such_module'"),
    ],
)
def test_broken_envs_are_refused_with_a_way_to_mend_them(env, message):
    with pytest.raises(tfrl.InputError, match=message):
        plan_for("ppo", env)


@pytest.mark.parametrize(
    "env", ["tests.toy_envs:ToyCue-v0", "tests.toy_envs:Cue", "tests/toy_envs.py:ToyCue-v0"]
)
def test_every_way_of_naming_an_env_reaches_a_worker(env):
    envs = open_envs(plan_for("a2c", env, env__backend="subprocess", env__workers=1), 0)
    try:
        first = envs.step({"action": tf.zeros([4], tf.int64)}, None)
    finally:
        envs.close()
    assert np.abs(first.inputs["observation"][:, 0]).tolist() == [1] * 4


@pytest.mark.parametrize(("algo", "field"), [("a2c", "observation"), ("sac", "reward")])
def test_nan_stops_the_run_and_leaves_a_good_checkpoint(train, tmp_path, algo, field):
    message = rf"(?s)Env 0 of {FAULTY}, at step 5 .*{field}.* (NaN|infinit).*stopped at step \d+"
    with pytest.raises(tfrl.RunError, match=message):
        train(algo, FAULTY, out=tmp_path, env__kwargs={"fault": field}, run__checkpoint_seconds=0)
    checkpoint = last_checkpoint(tmp_path)
    assert checkpoint["steps"] > 0
    assert all(np.isfinite(array).all() for array in tf.nest.flatten(checkpoint["learner"]))


def test_a_loss_that_overflows_stops_the_run(train):
    with pytest.raises(tfrl.RunError, match=r"loss/value.* NaN or infinite on CartPole-v1"):
        train("a2c", "CartPole-v1", optimizer__learning_rate=1e30)


@pytest.mark.parametrize("algo", ["ppo", "a3c", "impala"])
def test_an_env_that_raises_stops_the_run_with_its_own_error(train, algo):
    with pytest.raises(tfrl.RunError, match=r"Env \d .* ZeroDivisionError: the gearbox") as caught:
        train(algo, FAULTY, env__kwargs={"fault": "raise"}, run__steps=10_000)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("fault", "notice"),
    [("raise", "toy_envs.py"), ("exit", "exited with status 7"), ("hang", "timed out after 3 s")],
)
def test_a_lost_worker_is_restarted(train, tmp_path, messages, fault, notice):
    kwargs = {"fault": fault, "marker": str(tmp_path / "marker")}
    run = train("a2c", FAULTY, env__kwargs=kwargs, env__backend="subprocess", env__step_timeout=3)
    assert run.summary["finished"]
    assert any(notice in text and "Restarting it (1 of 3)" in text for text in messages)
    assert not workers()
    if fault == "hang":  # it was waiting for a process of its own
        child = int((tmp_path / "marker").read_text())
        assert not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie"


@pytest.mark.parametrize(
    ("fault", "notice"),
    [("raise", "toy_envs.py"), ("exit", "exited with status 7"), ("hang", "timed out after 3 s")],
)
@pytest.mark.quick("exit")
def test_a_lost_evaluation_is_played_again(train, tmp_path, messages, fault, notice):
    # Only the evaluation env lives to take step 100.
    kwargs = {"fault": fault, "at": 100, "marker": str(tmp_path / "marker")}
    changes = {"env__count": 1, "env__step_timeout": 3, "run__steps": 40, "run__eval_episodes": 30}
    run = train("a2c", FAULTY, env__kwargs=kwargs, env__backend="subprocess", **changes)
    assert run.summary["best_return"] == 5
    assert any("evaluation env" in text.lower() and notice in text for text in messages)
    assert not workers()


def test_a_simulator_that_needs_a_process_to_itself_is_evaluated(train):
    changes = {"env__backend": "subprocess", "env__count": 2, "env__workers": 2}
    assert train("a2c", toy_envs.OnePerProcess, **changes).summary["best_return"] == 5


@pytest.mark.parametrize("failure", [SystemExit(0), KeyError("stuck")])
def test_an_evaluation_env_that_fails_in_its_masks_is_named_and_the_run_saved(
    train, tmp_path, failure
):
    class Failing(toy_envs.Toy):
        def action_masks(self):
            if self.np_random_seed == 77:
                raise failure
            return [True, True]

    with pytest.raises(tfrl.RunError, match=f"Evaluation env .* {type(failure).__name__}"):
        train("a2c", Failing, out=tmp_path, run__eval_seed=77)
    assert last_checkpoint(tmp_path)["steps"] >= 200


def test_restarts_run_out(train):
    with pytest.raises(tfrl.RunError, match=r"(?s)Env 0 .*gearbox.*max_restarts is 1"):
        train(
            "a2c",
            FAULTY,
            env__kwargs={"fault": "raise"},
            env__backend="subprocess",
            env__workers=1,
            env__max_restarts=1,
            run__steps=10_000,
        )
    assert not workers()


def test_a_simulator_of_which_there_can_be_only_one(train, monkeypatch):
    monkeypatch.setattr(toy_envs.OnlyOne, "started", False)
    run = train("ppo", toy_envs.OnlyOne, env__count=1, run__eval_episodes=0)
    assert run.summary["best_return"] is None
    assert tfrl.load(run.path / "saved_model").act([0.0])[0] in (0, 1)


@pytest.mark.parametrize("algo", ["a2c", "impala"])
def test_an_env_tied_to_one_thread(train, algo):
    assert train(algo, toy_envs.ThreadBound).summary["best_return"] == 5


@pytest.mark.parametrize("algo", ["a2c", "silcr"])
def test_episodes_that_never_end(train, algo, messages):
    assert train(algo, toy_envs.Forever, run__eval_max_steps=50).summary["best_return"] == 50
    assert any("had not ended after 50 steps" in text for text in messages)


def test_numbers_in_info_are_reported_and_workers_have_no_tensorflow(train):
    run = train("a2c", toy_envs.Reporting, env__backend="subprocess")
    for tag, value in {"info/is_success": 1, "info/tensorflow": 0, "info/a/b": 2}.items():
        assert set(read_curve(RunFolder(run.path), tag)[1]) == {value}
    assert tfrl.evaluate(run.path).info["is_success"] == 1


def test_a_slow_env_gets_workers_and_a_fast_one_does_not():
    assert plan_for("a2c", toy_envs.Slow).config.env.model_dump(include={"backend", "workers"}) == {
        "backend": "subprocess",
        "workers": 4,
    }
    assert plan_for("a2c", "CartPole-v1").config.env.backend == "sync"


@pytest.mark.parametrize(
    ("shape", "algo"), [((3, 40, 40), "ppo"), ((12, 12, 3), "impala"), ((2, 36, 36, 3), "sac")]
)
@pytest.mark.quick("ppo")
def test_images_train_and_stay_bytes(train, shape, algo):
    observation = spaces.Dict(camera=spaces.Box(0, 255, shape, np.uint8), speed=toy_envs.UNIT)
    run = train(algo, lambda: toy_envs.Sampled(observation, spaces.Discrete(2)), run__steps=100)
    model = tf.saved_model.load(str(run.path / "saved_model" / "1"))
    inputs = model.signatures["serving_default"].structured_input_signature[1]
    assert inputs["observation_camera"].dtype == tf.uint8
    if algo == "sac":
        assert (
            last_checkpoint(run.path)["trainer"]["replay"]["observation_camera"].dtype == np.uint8
        )


def test_atari_scores_are_unclipped(train):
    seen = []
    run = train(
        "a2c",
        "ALE/Asterix-v5",
        [seen.append],
        env__max_episode_steps=120,
        run__steps=520,
        env__count=2,
    )
    config = RunFolder(run.path).read_config()
    assert (config.env.backend, config.network.encoder) == ("native", "nature_cnn")
    assert config.algorithm.clip_rewards
    assert seen[-1].episode_return >= 25  # each catch is worth 50, and 1 when clipped
    unclipped = plan_for("a2c", "ALE/Asterix-v5", algorithm__clip_rewards=False)
    assert unclipped.config.algorithm.normalize_rewards


@pytest.mark.parametrize(
    ("algo", "env", "changes", "message"),
    [
        ("reinforce", "Blackjack-v1", {}, "Set env.max_episode_steps"),
        ("sac", "CartPole-v1", {"network__memory": "lstm"}, "must divide algorithm.batch_size"),
        ("dqn", "Pendulum-v1", {}, "cannot take continuous actions"),
        ("sac", "CartPole-v1", {"algorithm__buffer_size": 10**12}, r"need 23,283.1 GB"),
        ("ppo", "CartPole-v1", {"network__memory": "gru", "env__count": 3}, "must divide"),
        ("ppo", "CartPole-v1", {"network__encoder": "nature_cnn"}, "needs an image"),
        ("ppo", "CartPole-v1", {"network__previous_action": True}, "input to the memory"),
        ("ppo", toy_envs.nested, {"network__encoder": {"gird": "mlp"}}, "Did you mean 'grid'"),
        ("ppo", "Pendulum-v1", {"env__backend": "native"}, "no vector form"),
        ("ppo", "CartPole-v1", {"run__cluster": "127.0.0.1:1"}, "ppo has none"),
        ("a3c", "CartPole-v1", {"run__device": ["cpu:0", "cpu:1"]}, "trains on one device"),
        (
            "sac",
            lambda: toy_envs.Sampled(toy_envs.UNIT, spaces.Box(0, np.inf, (1,))),
            {},
            "'action' is unbounded. Give it finite bounds",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_training(algo, env, changes, message):
    with pytest.raises(tfrl.InputError, match=message):
        plan_for(algo, env, **changes)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_blackjack_has_defaults_for_every_algorithm(algo):
    plan = plan_for(algo, lambda: gym.make("Blackjack-v1", max_episode_steps=20))
    assert plan.config.network.encoder == {"0": "mlp", "1": "mlp", "2": "mlp"}


def test_the_checkup_heeds_the_backend():
    native = checking.check(load_env_settings({"id": "CartPole-v1", "backend": "native"}, {}))
    assert dict(native.facts)["exact resume"].startswith("no")
    with pytest.raises(tfrl.InputError, match="has no graph form"):
        checking.check(load_env_settings({"id": "tests.toy_envs:Toy", "backend": "graph"}, {}))
