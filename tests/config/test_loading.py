import codecs
import re

import pytest

import tfrl
from tests.inspecting import ROOT
from tfrl.config import yaml_text
from tfrl.config.algorithms import ALGORITHMS
from tfrl.config.loading import load_config, parse_assignments
from tfrl.config.presets import preset_for, presets

CLEAN = """\
env:
  id: CartPole-v1
algorithm:
  name: ppo
optimizer:
  learning_rate: 0.0001
run:
  steps: 1000000
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "my cônfig.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path)

    return load


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("  ", "\N{NO-BREAK SPACE}" * 2),
        CLEAN.replace("ppo", "PPO"),
        CLEAN.replace("0.0001", "1e-4"),
        CLEAN.replace("0.0001", "'1E-4'"),
        CLEAN.replace("1000000", "1e6"),
        CLEAN.replace("1000000", "1_000_000"),
        CLEAN.replace("1000000", "01000000"),
        CLEAN + "network:\n",
        CLEAN + "network:\n  memory: None\n  activation: Tanh\n  shared: AUTO\n",
    ],
)
def test_files_as_people_save_them(load, content):
    assert load(content).model_dump() == load(CLEAN).model_dump()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("learning_rate", "lerning_rate", r"line 6: .*Did you mean 'optimizer.learning_rate'"),
        ("optimizer", "optimiser", r"line 5: .*Did you mean 'optimizer'"),
        (
            "  steps",
            "  seed: 1\n  seed: 2\n  steps",
            r"line 9: 'run.seed' is already set on line 8",
        ),
        (
            "ppo",
            "ppo\n  tau: 0.1",
            r"line 5: 'algorithm.tau' is a key of dqn, sac, silcr, iql, not of ppo",
        ),
        ("ppo", "ppo\n  gamma: 1.5", r"line 5: 'algorithm.gamma' cannot be 1.5.*equal to 1"),
        ("ppo", "ppo\n  learning_rate: 1", r"Did you mean 'optimizer.learning_rate'"),
        ("ppo", "pppo", r"line 4: Unknown algorithm 'pppo'. Did you mean 'ppo'"),
        ("1000000", "1.5", r"line 8: 'run.steps' cannot be 1.5.*whole number"),
        ("1000000", "true", r"line 8: 'run.steps' cannot be True"),
        ("1000000", "1,000", r"line 8: 'run.steps' cannot be '1,000'"),
        ("0.0001", ".nan", r"line 6: 'optimizer.learning_rate' cannot be nan"),
        ("run:\n  steps", "run.steps", r"line 7: 'run.steps' has a dot.*under 'run:'"),
        ("1000000", "1e30", r"line 8: 'run.steps' cannot be .*too large"),
        ("1000000", "!!bool maybe", r"does not fit its !! tag"),
        ("-v1", "-v1\n  kwargs: {1: 2}", r"line 3: 'env.kwargs' has the key 1"),
        ("  name", "\tname", r"line 4: YAML takes no tabs"),
        ("-v1", "-v1\n  backend: subproces", r"line 3: .*Did you mean 'subprocess'"),
        ("  steps", "  cluster: local\n  steps", r"line 8: .*HOST:PORT"),
        ("CartPole-v1", "!!python/object/apply:os.getcwd []", r"line 2: .*constructor"),
    ],
)
def test_mistakes_are_named_with_their_line(load, old, new, message):
    with pytest.raises(tfrl.InputError, match=rf"cônfig.yaml.*{message}"):
        load(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# " + "x" * 2**20, "larger than a config may be"),
        ("a: " + "[" * 20_000, "nested more than"),
        ("a: &a [*a]", "expands to more"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)),
            "expands to more",
        ),
        ("env: caf\xe9".encode("latin-1"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        ("env:\n  id: x\nalgorithm:\n  epochs: 2\n", r"no algorithm.name"),
        ("", "expected the sections"),
        ("env:\n  id: x\nalgorithm:\n", r"no algorithm.name"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_unusable_files_are_refused(load, content, message):
    with pytest.raises(tfrl.InputError, match=message):
        load(content)


def test_assignments_are_yaml_and_win():
    texts = ["run.steps=1e3", "network.hidden=[8, 4]", "env.kwargs.g=1e-1", "run.seed=1_0"]
    config = load_config("pendulum-ppo", parse_assignments(texts))
    assert (config.run.steps, config.run.seed) == (1000, 10)
    assert (config.network.hidden, config.env.kwargs) == ([8, 4], {"g": 0.1})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a:\n__b:_my_env_\n__c:_1_#_why", {"a": {"b": "my_env", "c": 1}}),
        ("a: Prix_:_10\nb: x_#y\nc: '_x:_y,_'", {"a": "Prix_:_10", "b": "x_#y", "c": "_x:_y,_"}),
        ("a:_[_1,_2_]\nb:_{c:_d}\ne:\n-_f", {"a": [1, 2], "b": {"c": "d"}, "e": ["f"]}),
    ],
)
def test_no_break_spaces_are_layout_except_inside_values(text, value):
    found = yaml_text.parse(text.replace("_", "\xa0"), "test").value
    assert repr(found).replace("\\xa0", "_") == repr(value)


def test_text_that_looks_like_something_else_survives_being_written():
    value = {"a": ["1e5", "no", "010", "null", "a: b", "1:30", 1e-7, "é\n#"]}
    assert yaml_text.parse(yaml_text.dump(value), "test").value == value


def test_a_config_object_keeps_what_was_left_out():
    config = tfrl.Config(env={"id": "CartPole-v1"}, algorithm={"name": "A2C"})
    assert load_config(config).model_dump(exclude_unset=True) == {
        "env": {"id": "CartPole-v1"},
        "algorithm": {"name": "a2c"},
    }


@pytest.mark.parametrize("name", presets())
def test_presets_are_valid_and_named_for_their_algorithm(name):
    assert name.endswith(f"-{load_config(name).algorithm.name}")


def test_a_pair_finds_its_preset():
    assert preset_for("CartPole-v1", "PPO") == "cartpole-ppo"
    assert preset_for("Taxi-v4", "ppo") is None


def test_the_manual_lists_every_key_and_no_other():
    sections = {name: [field.annotation] for name, field in tfrl.Config.model_fields.items()}
    sections["algorithm"] = ALGORITHMS.values()
    keys = {
        f"{s}.{key}" for s, models in sections.items() for m in models for key in m.model_fields
    }
    page = (ROOT / "docs" / "config.md").read_text()
    assert set(re.findall(r"^\| `(\w+\.\w+)` \|", page, re.M)) == keys
