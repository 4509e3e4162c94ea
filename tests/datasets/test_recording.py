"""What `record` writes loses nothing, and Minari's own tools agree with ours."""

import csv

import gymnasium as gym
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer

import tfrl
from tests import toy_envs
from tests.inspecting import plan_for
from tfrl.config.sections import DataSettings
from tfrl.datasets.loading import load_dataset
from tfrl.envs.steps import RESET, TERMINATED, TRUNCATED

FORMS = ["logs.csv", "logs.tsv", "logs.parquet", "logs.jsonl", "logs-v0"]


def spaces_of(env):
    return plan_for("ppo", env).facts.spaces


def read(path, env=None):
    return load_dataset(DataSettings(path=path), env and spaces_of(env))


def record_random(make, path, episodes=3):
    space = make().action_space
    space.seed(0)
    return tfrl.record(lambda observation: space.sample(), path, env=make, episodes=episodes)


def pictures():
    return toy_envs.Sampled(gym.spaces.Box(0, 255, (40, 40, 3), np.uint8), toy_envs.UNIT)


def cartpole():
    return gym.make("CartPole-v1", max_episode_steps=15)


@pytest.mark.parametrize("make", [toy_envs.nested, toy_envs.many_keys, cartpole])
def test_every_form_holds_the_same_episodes(tmp_path, make):
    prints = set()
    for name in FORMS:
        played = record_random(make, tmp_path / name)
        dataset = read(tmp_path / name, make)
        np.testing.assert_allclose(sorted(dataset.returns), sorted(played.returns), rtol=1e-6)
        prints.add(dataset.fingerprint)
    assert len(prints) == 1


def test_a_table_holds_each_number_exactly(tmp_path):
    tfrl.record(lambda x: x[:1] / 3, tmp_path / "a.csv", env="Pendulum-v1", episodes=1, seed=4)
    env = gym.make("Pendulum-v1")
    observation, _ = env.reset(seed=4)
    *steps, final = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    for row in steps:
        assert np.float32(row["observation_2"]) == observation[2]
        observation, reward, *_ = env.step(np.float32([row["action_0"]]))
        assert float(row["reward"]) == reward
    assert (len(steps), steps[-1]["truncated"], final["reward"]) == (200, "1", "")


def test_no_cell_can_run_as_a_formula(tmp_path):
    def make():
        hostile = gym.spaces.Dict({"=cmd|' /C calc'!A0": toy_envs.UNIT, "@a,+b": toy_envs.UNIT})
        return toy_envs.Sampled(hostile, hostile)

    record_random(make, tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert all(name.isidentifier() for name in header)
    assert np.isfinite([float(cell) for row in rows for cell in row if cell]).all()
    assert read(tmp_path / "a.csv", make).steps == 15


@pytest.mark.parametrize("source", ["info", "method", "observation"])
def test_masks_are_kept(tmp_path, train, source):
    make = lambda: toy_envs.Masked(source)  # noqa: E731
    run = train("a2c", make, run__steps=20)
    for name in ("logs.csv", "logs-v0"):
        tfrl.record(run.path, tmp_path / name, env=make, episodes=4)
    table, other = read(tmp_path / "logs.csv", make), read(tmp_path / "logs-v0")
    assert table.fingerprint == other.fingerprint
    assert (table.inputs["action_mask"][table.order[table.status != RESET], 3:].sum(1) == 1).all()


def test_minari_loads_and_replays_a_recording(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    tfrl.record(lambda x: int(x[2] > 0), "rule-v0", env="CartPole-v1", episodes=3)
    dataset = minari.load_dataset("rule-v0")
    env, seeds = dataset.recover_environment(), dataset.storage.get_episode_metadata(range(3))
    for episode, metadata in zip(dataset, seeds, strict=True):
        observations = [env.reset(seed=int(metadata["seed"]))[0]]
        observations += [env.step(action)[0] for action in episode.actions]
        np.testing.assert_array_equal(observations, episode.observations)
        assert episode.terminations[-1]


def test_images_are_not_compressed_with_loss(tmp_path):
    record_random(pictures, tmp_path / "logs-v0", episodes=1)
    [episode] = minari.MinariDataset(tmp_path / "logs-v0" / "data")
    np.testing.assert_array_equal(episode.observations[0], pictures().reset(seed=0)[0])
    with pytest.raises(tfrl.InputError, match="a table's limit is 4,096"):
        record_random(pictures, tmp_path / "logs.csv")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_from_minaris_own_tools_trains(tmp_path, monkeypatch, train):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    buffers = [
        EpisodeBuffer(
            observations=np.float32([[0.1], [0.2], [0.3]]),
            actions=np.array([1, 1]),
            rewards=[1.0, 2.0],
            terminations=[False, ends],
            truncations=[False, not ends],
        )
        for ends in (True, False)
    ]
    spaces = {"observation_space": toy_envs.UNIT, "action_space": gym.spaces.Discrete(2)}
    minari.create_dataset_from_buffers("plant/logs-v0", buffers, **spaces)
    assert {TERMINATED, TRUNCATED} < set(read(tmp_path / "plant/logs-v0").status)
    run = train("bc", None, data__path="plant/logs-v0", run__eval_episodes=0)
    assert tfrl.load(run.path).act([0.1])[0] == 1
    with pytest.raises(tfrl.InputError, match=r"shape \(1,\) in the data and .* \(4,\) in the env"):
        read(tmp_path / "plant/logs-v0", cartpole)


@pytest.mark.parametrize(("name", "message"), [("a.csv", "exists already"), ("a.xlsx", "ends in")])
def test_a_wrong_destination_is_refused_before_playing(tmp_path, name, message):
    (tmp_path / "a.csv").write_text("precious")
    with pytest.raises(tfrl.InputError, match=message):
        tfrl.record(lambda x: 1 / 0, tmp_path / name, env="CartPole-v1")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
