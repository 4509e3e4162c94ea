"""What a user gives reaches the env unchanged, and is stored without loss."""

import collections
import json
import threading
from http import HTTPStatus

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfrl
from tests import toy_envs
from tests.inspecting import stop_at
from tfrl.config.arguments import as_given
from tfrl.config.loading import load_config
from tfrl.envs.factory import EnvFactory
from tfrl.runs.folder import RunFolder

TEXT = st.text(" \xa0\n\t\x85\u2028#:-,'\"\\[]{}é1e.", max_size=12) | st.text(max_size=8)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT
KEYS = TEXT | st.integers() | st.tuples(st.integers(), TEXT)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)
GIVEN = dict(toy_envs.Consuming.expects)


def config_with(**kwargs):
    return load_config(
        {"env": {"id": "CartPole-v1", "kwargs": kwargs}, "algorithm": {"name": "ppo"}}
    )


@settings(max_examples=150)
@given(VALUES)
def test_arguments_come_back_equal_from_a_config_file_and_from_json(tmp_path_factory, value):
    config, folder = config_with(x=value), RunFolder(tmp_path_factory.mktemp("run"))
    folder.write_config(config)
    for stored in (folder.read_config(), load_config(json.loads(json.dumps(config.model_dump())))):
        assert repr(as_given(stored.env.kwargs)) == repr({"x": value})


def test_a_large_table_is_stored(tmp_path):
    table = np.random.default_rng(0).random((90, 90)).tolist()
    RunFolder(tmp_path).write_config(config_with(table=table))
    assert RunFolder(tmp_path).read_config().env.kwargs == {"table": table}


@pytest.mark.parametrize(
    "value",
    [{1, 2}, collections.defaultdict(int, a=1), [range(3)], list(range(10**5)), [HTTPStatus.OK]],
    ids=type,
)
def test_what_cannot_be_stored_is_kept_whole_while_the_config_lasts(value):
    config = load_config(config_with(x=value), {"run.seed": 1})
    copy = as_given(config.env.kwargs)["x"]
    assert (copy, type(copy), copy is value) == (value, type(value), False)
    with pytest.raises(tfrl.InputError, match=r"'x' was a <python \w+>.*Give it again"):
        as_given(json.loads(json.dumps(config.env.kwargs)))


def test_arguments_that_are_too_large_together_become_labels():
    config = load_config(config_with(**dict.fromkeys("abc", [0.125] * 15_000)))
    assert [x == "<python list>" for x in config.env.kwargs.values()] == [False, False, True]


@pytest.mark.parametrize("value", [{0: 0.0, 1: 1.0}, (0, 1), [0, 1], np.zeros(2)], ids=type)
def test_an_entry_that_no_key_names_cannot_be_set(value):
    for config in (config_with(x=value), load_config(config_with(x=value))):
        with pytest.raises(tfrl.InputError, match="set it whole"):
            load_config(config, {"env.kwargs.x.1": 5})


def test_what_cannot_be_copied_is_shared():
    lock = threading.Lock()
    assert as_given(config_with(lock=lock).env.kwargs)["lock"] is lock


def test_a_wrappers_arguments_are_as_given_too():
    wrappers = [{"gymnasium.wrappers:ReshapeObservation": {"shape": (2, 2)}}]
    env = EnvFactory(load_config(config_with(), {"env.wrappers": wrappers}).env)()
    assert env.observation_space.shape == (2, 2)


def test_arguments_survive_training_workers_resume_and_evaluation(train, tmp_path):
    name, again = "tests.toy_envs:Consuming", {"env.kwargs.scale": np.ones(2)}
    changes = {
        "env__kwargs": {"settings": GIVEN, "scale": np.ones(2)},
        "env__backend": "subprocess",
    }
    assert train("a2c", name, stop_at(100), tmp_path, **changes).summary["best_return"] == 10
    with pytest.raises(tfrl.InputError, match="Give it again"):
        tfrl.resume(tmp_path)
    assert train("a2c", name, out=tmp_path, resume=True, **changes).summary["last_return"] == 10
    assert tfrl.resume(tmp_path, steps=300, overrides=again).summary["last_return"] == 10
    assert tfrl.evaluate(tmp_path / "saved_model", name, overrides=again).mean_return == 10
    with pytest.raises(tfrl.InputError, match="cannot change in mid-run"):
        tfrl.resume(tmp_path, steps=400, overrides=again | {"env.kwargs.settings": {}})
