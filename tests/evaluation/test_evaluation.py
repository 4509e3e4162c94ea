import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pytest

import tfrl
from tests import toy_envs
from tfrl.experiments import comparison, curves
from tfrl.runs.folder import RunFolder


def lean(observation):
    return int(observation[2] > 0)


def test_a_plain_function_scores_what_a_plain_loop_gives():
    env, returns = gym.make("CartPole-v1"), []
    for seed in range(7, 19):
        observation, _ = env.reset(seed=seed)
        returns.append(0.0)
        terminated = False
        while not terminated:
            observation, reward, terminated, _, _ = env.step(lean(observation))
            returns[-1] += reward
    result = tfrl.evaluate(lean, "CartPole-v1", episodes=12, seed=7)
    assert result.returns == returns
    assert (result.mean_length, result.std_return) == pytest.approx(
        (np.mean(returns), np.std(returns))
    )
    assert tfrl.evaluate(lean, env, episodes=12, seed=7) == result


def test_a_random_rule_draws_from_the_callers_generator():
    def score(seed):
        np.random.seed(seed)
        return tfrl.evaluate(lambda _: np.random.randint(2), "CartPole-v1", 3, max_steps=1e3)

    assert score(1) == score(1) != score(2)


def test_an_object_with_act_keeps_its_state():
    class Remembers:
        def act(self, observation, state, **options):
            state = int(observation[0] > 0) if state is None else state
            return state, state

    result = tfrl.evaluate(Remembers(), toy_envs.Cue, episodes=20)
    assert result.mean_return == 1
    assert list(result.info) == ["cue"]


def test_a_policy_on_the_wrong_env_is_refused(cartpole_run):
    with pytest.raises(tfrl.InputError, match="does not fit this env"):
        tfrl.evaluate(cartpole_run.path, "Pendulum-v1")


@pytest.mark.parametrize("name", ["my clip.mp4", "clip.gif"])
def test_a_video_has_a_frame_for_each_step(tmp_path, name):
    result = tfrl.evaluate(lean, "CartPole-v1", episodes=1, video=tmp_path / name)
    frames = imageio.imread(tmp_path / name, index=None if name.endswith("mp4") else ...)
    assert frames.shape[:3] == (result.mean_length, 400, 600)


def test_the_bootstrap_interval_is_near_the_normal_one():
    scores = np.random.default_rng(0).normal(size=200)
    margin = 1.96 * scores.std() / np.sqrt(200)
    expected = scores.mean() - margin, scores.mean() + margin
    assert comparison.bootstrap_interval(scores) == pytest.approx(expected, abs=0.01)


def test_runs_are_grouped_by_all_but_their_seed(train, tmp_path):
    changes = [{"run__seed": 1}, {"run__seed": 0}, {"algorithm__gamma": 0.5}]
    folders = [RunFolder(train("a2c", "CartPole-v1", **each).path) for each in changes]
    pair, single = comparison.compare(folders, episodes=3)
    assert (pair.name, pair.seeds) == ("CartPole-v1 a2c algorithm.gamma=0.99", [0, 1])
    assert pair.scores[0] == tfrl.evaluate(folders[1].path, episodes=3, seed=10_000).mean_return
    # A quarter of the resamples of two scores hold the lower alone, and a quarter the higher.
    assert tuple(pair.interval) == pytest.approx(sorted(pair.scores))
    assert pair.scores[0] != pair.scores[1]
    assert single.interval is None
    curves.plot({"$odd_{name$" + " key=value" * 50: folders}, tmp_path / "curves.png")
    coloured = np.ptp(imageio.imread(tmp_path / "curves.png")[..., :3], axis=-1) > 50
    assert coloured.any(axis=0).mean() > 0.4  # the axes are grey, and a legend's line is short


def test_a_run_on_a_lambda_is_compared_on_a_named_env(train):
    folders = [RunFolder(train("a2c", lambda: toy_envs.Toy(), env__max_episode_steps=3).path)]
    with pytest.raises(tfrl.InputError, match="Name it with --env"):
        comparison.compare(folders, episodes=2)
    assert comparison.compare(folders, episodes=2, env="tests.toy_envs:Toy")[0].scores == [3]


def test_a_comparison_counts_real_steps_and_overlooks_timeouts(train, messages):
    stop = [lambda progress: False]
    changes = {"run__steps": 10_000, "run__eval_max_steps": 7}
    runs = [train("a2c", toy_envs.Forever, stop, env__step_timeout=t, **changes) for t in (1, 2)]
    [group] = comparison.compare([RunFolder(run.path) for run in runs], episodes=2)
    assert (group.steps, group.scores) == (runs[0].summary["steps"], [7, 7])
    assert any("a seed more than once" in text for text in messages)
