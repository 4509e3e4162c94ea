"""Users' own torsos and encoders, and keys that only a critic reads."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tests import toy_envs, toy_networks
from tests.conftest import ALGORITHMS
from tests.inspecting import ROOT, collect_from, last_agent, last_checkpoint, plan_for
from tests.serving.conftest import running_server
from tfrl.config.loading import load_config, parse_assignments
from tfrl.experiments.curves import read_curve
from tfrl.learning.agent import Agent
from tfrl.runs.folder import RunFolder

OURS = "tests.toy_networks:"
WITH_CRITICS = [name for name in ALGORITHMS if name != "reinforce"]


def kernels(run, part):
    networks = last_checkpoint(run.path)["learner"]["networks"]
    return [x for name, x in networks.items() if part in name and name.endswith("kernel")]


def test_a_torso_gets_every_leaf_and_layers_get_their_arguments(train):
    encoder = {"grid": {OURS + "dense": {"units": 2}}}
    torso = {OURS + "Joined": {"units": 5}}
    run = train("sac", toy_envs.nested, network__encoder=encoder, network__torso=torso)
    assert [x.shape for x in kernels(run, "by_leaf")] == [(3, 2)] * 3
    assert [x.shape for x in kernels(run, "joiner")] == [(2 + 3 + 3 * 2 + 3, 5)] * 3


def test_arguments_can_be_set_from_the_command_line():
    texts = ["network.torso={nets.py:make: {heads: 2}}", "network.encoder.nets:small.width=3"]
    network = load_config("cartpole-ppo", parse_assignments(texts)).network
    assert network.torso == {"nets.py:make": {"heads": 2}}
    assert network.encoder == {"nets:small": {"width": 3}}


@pytest.mark.parametrize("algo", ["a2c", "a3c", "sac"])
@pytest.mark.quick("a3c")
def test_a_regulariser_shrinks_the_weights(train, algo):
    def size(l2):
        changes = {"optimizer__learning_rate": 0.02, "optimizer__name": "adam", "run__steps": 800}
        run = train(algo, "CartPole-v1", network__encoder={OURS + "dense": {"l2": l2}}, **changes)
        return [np.abs(x).mean() for x in kernels(run, "by_leaf")[:2]]  # the actor's and critic's

    assert max(size(100)) < 0.2 * min(size(0))


@pytest.mark.parametrize(
    "changes", [{}, {"network__memory": "gru"}, {"run__device": ["cpu:0", "cpu:1"]}]
)
def test_added_terms_count_once_and_over_the_steps_that_were_played(changes):
    layers = {"network__torso": {OURS + "Joined": {"cost": 3}}, "network__shared": True}
    short = {"algorithm__rollout_steps": 5}  # no episode ends, so devices have equal shares
    plan = plan_for(
        "a2c", "CartPole-v1", network__normalize_observations=False, **layers, **short, **changes
    )
    agent = Agent(plan.config, plan.facts.spaces)
    rollout = collect_from(plan, agent.policy)()
    kernel, bias = (x.numpy() for x in agent.policy.torso.encoder.joiner.layer.mix.weights)
    tf.function(agent.learn, autograph=False)(rollout)
    features = rollout.acted_on["observation"].numpy() @ kernel + bias
    found = {name: total for name, (total, _) in agent.metrics.take().items()}
    assert found["loss/layers"] == pytest.approx(3 * np.mean(features**2), rel=1e-4)
    others = found["loss/policy"] + 0.5 * found["loss/value"] - 0.01 * found["loss/entropy"]
    assert found["loss/total"] == pytest.approx(others + found["loss/layers"], rel=1e-4)


def test_weights_are_found_by_name_when_a_layer_is_rearranged(train, monkeypatch):
    run = train("ppo", "Pendulum-v1", network__encoder=OURS + "Pair", network__hidden=[])
    before = last_agent(run.path).state(), tfrl.load(run.path).act([1, 0, 1])[0]
    monkeypatch.setattr(toy_networks.Pair, "swapped", True)
    after = last_agent(run.path).state(), tfrl.load(run.path).act([1, 0, 1])[0]
    assert list(before[0]["optimizers"]) != list(after[0]["optimizers"])
    np.testing.assert_equal(*(tf.nest.map_structure(np.array, x) for x in (before, after)))


@pytest.mark.parametrize(
    ("torso", "message"),
    [
        ({"Faulty": {"fault": "merges rows"}}, r"gave shape \(1, 4\) for shape \(3, 4\)"),
        ({"Faulty": {"fault": "fixed batch"}}, r"given shape \(None, 4\), raised TypeError"),
        ({"Faulty": {"fault": "two outputs"}}, "gave a tuple"),
        ({"Faulty": {"fault": "vector loss"}}, r"adds a loss of shape \(3,\); expected a scalar"),
        ({"Faulty": {"fault": "raises"}}, r"toy_networks.py, line \d+"),
        ({"dense": {"unit": 3}}, "unexpected keyword argument 'unit'"),
        ({"keras.regularizers.L2": {}}, "made a L2, not a Keras layer"),
    ],
)
def test_a_wrong_layer_is_named_before_training(train, tmp_path, torso, message):
    torso = {OURS + name: arguments for name, arguments in torso.items()}
    with pytest.raises(tfrl.InputError, match=rf"^The torso \({OURS}.*{message}"):
        train(
            "ppo", "CartPole-v1", out=tmp_path / "run", network__torso=torso, run__eval_episodes=0
        )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("attends", "low", "high"), [(True, 8, 10), (False, 0, 6.5)])
@pytest.mark.slow
def test_attention_finds_the_urgent_call(tmp_path, monkeypatch, attends, low, high):
    monkeypatch.chdir(ROOT)
    overrides = {"run.eval_every": 0} | ({} if attends else {"network.torso": None})
    run = tfrl.train("examples/dispatch.yaml", steps=25_000, out=tmp_path, overrides=overrides)
    assert low < run.summary["best_return"] < high


@pytest.mark.slow
def test_a_critic_that_sees_the_future_explains_more(train):
    def explained(**changes):
        quick = {"optimizer__learning_rate": 0.01, "run__steps": 3000, "run__log_every": 1000}
        run = train("ppo", "tests.toy_envs:Foresight", **quick, **changes)
        return read_curve(RunFolder(run.path), "train/explained_variance")[1][-1]

    assert explained(network__critic_only=["future"]) > 0.9
    assert explained(env__kwargs={"shows_future": False}) < 0.1


@pytest.mark.parametrize("algo", WITH_CRITICS)
@pytest.mark.quick("ppo", "sac")
def test_the_actor_and_the_export_never_read_a_critics_key(train, algo):
    changes = {"network__critic_only": "future.bonus", "env__kwargs": {"continuous": True}}
    if algo == "impala":
        changes |= {"network__memory": "gru", "network__torso": OURS + "Joined"}
    run = train(algo, "tests.toy_envs:Foresight", **changes)
    observations = [{"cue": [1], "future": {"bonus": [bonus]}} for bonus in (-4, 4)]
    for path in (run.path, run.path / "saved_model"):
        policy = tfrl.load(path)
        assert len({policy.act(x)[0].item() for x in (*observations, {"cue": [1]})}) == 1
        blind = tfrl.evaluate(policy, lambda: toy_envs.Foresight(True, shows_future=False), 2)
        assert blind.mean_return == pytest.approx(run.summary["best_return"])
    signatures = tf.saved_model.load(str(run.path / "saved_model/1")).signatures
    for signature in signatures.values():
        assert signature.structured_input_signature[1].keys() - {"state"} == {"observation_cue"}
    assert "future" not in json.dumps([policy.metadata[k] for k in ("tensors", "example_inputs")])
    if algo not in ("impala", "silcr"):
        policy = tfrl.load(run.path)
        assert len(set(map(policy.value, observations))) == 2
        with pytest.raises(tfrl.InputError, match="does not fit"):
            policy.value({"cue": [1]})


def test_a_policy_with_a_critics_key_is_served_without_it(train, tmp_path):
    run = train("a2c", toy_envs.Foresight, network__critic_only=["future"])
    with running_server(run.path, tmp_path / "log") as server:
        status, reply = server.predict(run.path.name, {"instances": [[1.0]]})
    assert (status, reply["predictions"]) == (200, [tfrl.load(run.path).act({"cue": [1]})[0]])


@pytest.mark.parametrize(
    ("algo", "changes", "message"),
    [
        ("reinforce", {"env__max_episode_steps": 5}, "reinforce has no critic"),
        ("ppo", {"network__shared": True}, "Turn network.shared off"),
        ("ppo", {"network__critic_only": ["futur"]}, "Did you mean 'future'"),
        ("ppo", {"network__critic_only": ["cue", "future"]}, "leaves the actor none"),
        ("ppo", {"network__torso": "attention"}, "should be module:factory"),
    ],
)
def test_settings_that_cannot_work_are_refused(algo, changes, message):
    with pytest.raises(tfrl.InputError, match=message):
        plan_for(algo, toy_envs.Foresight, **{"network__critic_only": ["future"]} | changes)
