import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import tfrl
from tests import toy_envs
from tests.conftest import quick_settings
from tests.inspecting import ROOT
from tests.serving.clients import predict_request
from tests.serving.conftest import running_server
from tfrl.inference import saved_model, versions

REMEMBERS = {"network__previous_action": True, "network__previous_reward": True}
CASES = {
    "reinforce": ("Blackjack-v1", {"env__max_episode_steps": 10}),
    "a2c": (toy_envs.Target, {"network__noisy": True}),
    "ppo": (toy_envs.nested, {"network__memory": "lstm", **REMEMBERS}),
    "a3c": ("Pendulum-v1", {"network__memory": "gru"}),
    "impala": (toy_envs.Masked, {"network__memory": "lstm", **REMEMBERS}),
    "sac": (toy_envs.nested, {}),
    "silcr": ("CartPole-v1", {}),
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A run of every algorithm, its export with LiteRT, and one server for them all."""
    root = tmp_path_factory.mktemp("exports")
    for algo, (env, changes) in CASES.items():
        tfrl.train(
            {}, algo=algo, env=env, out=root / algo, overrides=quick_settings(algo, **changes)
        )
        tfrl.export(root / algo, root / "models" / algo, format="litert")
    with running_server(root / "models", root / "log") as server:
        yield root, server


def random_inputs(policy, rows=8):
    generator, spaces = np.random.default_rng(0), policy._spaces
    spaces.observation_space.seed(0)
    samples = [spaces.observation_space.sample() for _ in range(rows)]
    inputs = {x.name: np.array([x.pick(s) for s in samples], x.dtype) for x in spaces.observations}
    for name, spec in policy._signature("serving_default").structured_input_signature[1].items():
        if name == "action_mask":
            inputs[name] = np.array([[0, 1, 1, 1, 0], [1, 0, 0, 1, 1]] * (rows // 2), bool)
        elif name not in inputs:
            inputs[name] = generator.normal(size=[rows, *spec.shape[1:]]).astype(np.float32)
    return inputs


def through_session_loader(model, inputs):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(model)).signature_def
        tensors = signature["serving_default"]
        feeds = {tensors.inputs[name].name: array for name, array in inputs.items()}
        return session.run({name: info.name for name, info in tensors.outputs.items()}, feeds)


def every_route(root, server, algo, inputs):
    model, lists = root / "models" / algo / "1", {k: v.tolist() for k, v in inputs.items()}
    yield through_session_loader(model, inputs)

    outputs = server.predict(algo, {"inputs": lists})[1]["outputs"]
    yield outputs if isinstance(outputs, dict) else {"action": outputs}

    instances = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    rows = server.predict(algo, {"instances": instances})[1]["predictions"]
    named = [row if isinstance(row, dict) else {"action": row} for row in rows]
    yield {name: [row[name] for row in named] for name in named[0]}

    with server.channel() as channel:
        reply = PredictionServiceStub(channel).Predict(predict_request(algo, **inputs))
    yield {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}

    yield Interpreter(str(model / "model.tflite")).get_signature_runner("serving_default")(**inputs)


def test_every_route_gives_the_trainers_actions(served):
    root, server = served
    for algo in CASES:
        policy = tfrl.load(root / algo)
        inputs = random_inputs(policy)
        expected = policy._run(inputs, stochastic=False)
        for route, outputs in enumerate(every_route(root, server, algo, inputs)):
            assert outputs.keys() == expected.keys()
            for name, values in expected.items():
                np.testing.assert_allclose(
                    outputs[name], values, 1e-4, 1e-5, err_msg=f"{algo} {route}"
                )

    file = root / "models/impala/1/assets.extra/tf_serving_warmup_requests"
    warm_up = [PredictionLog.FromString(x.numpy()) for x in tf.data.TFRecordDataset(str(file))]
    with server.channel() as channel:
        for request in (one.predict_log.request for one in warm_up):
            request.model_spec.name = "impala"
            assert "next_state" in PredictionServiceStub(channel).Predict(request).outputs
    assert len(warm_up) == 2

    status, reply = server.predict("silcr", {"instances": [[0, float("nan"), 0, 0]]})
    assert status == 400
    assert "observation holds NaN" in reply["error"]


@pytest.fixture(scope="module")
def recurrent_run(tmp_path_factory):
    overrides = quick_settings("ppo", **CASES["ppo"][1])
    return tfrl.train(
        {}, algo="ppo", env=toy_envs.nested, out=tmp_path_factory.mktemp("r"), overrides=overrides
    )


def test_the_signature_and_nothing_of_the_critic(recurrent_run):
    path = recurrent_run.path / "saved_model" / "1"
    model = tf.saved_model.load(str(path))
    for signature in (model.signatures["serving_default"], model.signatures["sample"]):
        inputs = signature.structured_input_signature[1]
        assert {k: (v.dtype.name, v.shape.as_list()) for k, v in inputs.items()} == {
            "observation_arm_joints_0": ("float64", [None, 2]),
            "observation_arm_joints_1": ("int8", [None, 3]),
            "observation_grid": ("int16", [None, 3, 3]),
            "observation_mode": ("int64", [None]),
            "state": ("float32", [None, 128 + 11]),
            "previous_reward": ("float32", [None]),
        }
        assert set(signature.structured_outputs) == {
            "action_gear",
            "action_lamp",
            "action_push",
            "next_state",
        }
    assert (64, 1) not in [tuple(weight.shape) for weight in model.weights]
    metadata = json.loads((path / "assets.extra" / "tfrl.json").read_text())
    assert metadata["score"] == recurrent_run.summary["best_return"]
    assert {"keys": ["Arm Joints", 0], "name": "observation_arm_joints_0"} in metadata["tensors"][
        "observation"
    ]


def test_interleaved_episodes_act_as_each_does_alone(recurrent_run):
    policy, space = (
        tfrl.load(recurrent_run.path / "saved_model"),
        toy_envs.nested().observation_space,
    )
    space.seed(0)
    steps = [[space.sample(), space.sample()] for _ in range(4)]
    alone, together = [None, None], None
    for pair in steps:
        batch = tf.nest.map_structure(lambda *rows: np.stack(rows), *pair)
        actions, together = policy.act_batch(batch, together, previous_reward=np.array([0.0, 1.0]))
        for row, observation in enumerate(pair):
            action, alone[row] = policy.act(observation, alone[row], previous_reward=row)
            np.testing.assert_allclose(action["push"], actions["push"][row], rtol=1e-5)
    np.testing.assert_allclose(together, alone, atol=1e-5)
    assert not np.allclose(policy.act(steps[-1][0])[1], alone[0], atol=1e-3)


def test_a_process_without_tfrl_gets_the_recorded_score(train):
    run = train("ppo", "Pendulum-v1", env__kwargs={"g": 5.0}, run__steps=600)
    player = [sys.executable, ROOT / "examples" / "play_saved_model.py", run.path / "saved_model/1"]
    played = json.loads(subprocess.check_output([*player, "--episodes=2", "--seed=0"]))
    assert played["mean_return"] == pytest.approx(run.summary["best_return"], rel=1e-5)


def test_two_loads_sample_differently(cartpole_run):
    tf.random.set_seed(0)
    model = cartpole_run.path / "saved_model"
    draws = [tfrl.load(model).act_batch(np.zeros((64, 4)), stochastic=True)[0] for _ in range(2)]
    assert not np.array_equal(*draws)


@pytest.mark.parametrize(
    ("observation", "message"),
    [([0, np.inf, 0, 0], "NaN or infinity"), ([0, 0], r"expected numbers of shape \(None, 4\)")],
)
def test_a_bad_observation_is_an_error_and_never_an_action(cartpole_run, observation, message):
    with pytest.raises(tfrl.InputError, match=message):
        tfrl.load(cartpole_run.path).act(observation)


def test_versions_appear_whole_and_a_changed_signature_is_refused(
    cartpole_run, recurrent_run, tmp_path, monkeypatch
):
    write, seen = saved_model.write_metadata, []

    def watched_write(*arguments):
        seen.append(versions.newest_version(tmp_path))
        write(*arguments)

    monkeypatch.setattr(saved_model, "write_metadata", watched_write)
    assert tfrl.export(cartpole_run.path, tmp_path) == tmp_path / "1"
    assert tfrl.export(cartpole_run.path, tmp_path, checkpoint="last") == tmp_path / "2"
    assert seen == [None, tmp_path / "1"]
    with pytest.raises(tfrl.InputError, match=r"input 'observation' is float32 .*--force"):
        tfrl.export(recurrent_run.path, tmp_path)
    assert tfrl.export(recurrent_run.path, tmp_path, force=True) == tmp_path / "3"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2", "3"]


@pytest.mark.parametrize("env", [{"id": "this:s"}, {"wrappers": ["this:s"]}])
def test_code_that_a_model_names_is_not_imported(cartpole_run, tmp_path, env):
    model = shutil.copytree(cartpole_run.path / "saved_model" / "1", tmp_path / "1")
    file = model / "assets.extra" / "tfrl.json"
    metadata = json.loads(file.read_text())
    file.write_text(json.dumps(metadata | {"env": metadata["env"] | env}))
    with pytest.raises(tfrl.InputError, match="If you trust it"):
        tfrl.evaluate(model)
    assert "this" not in sys.modules


@pytest.mark.parametrize("name", ["cartpole", "pendulum", "cartpole-memory"])
def test_the_shipped_policies_score_what_they_say(name):
    policy = tfrl.load(ROOT / "saved_models" / name)
    result = tfrl.evaluate(policy, episodes=policy.metadata["score_episodes"])
    assert result.mean_return == pytest.approx(policy.metadata["score"], rel=0.02)
