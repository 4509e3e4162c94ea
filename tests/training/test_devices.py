import pytest
import tensorflow as tf

import tfrl
from tests.conftest import ALGORITHMS
from tests.inspecting import last_checkpoint
from tfrl.training.loop import Loop

needs_gpu = pytest.mark.skipif(not tf.config.list_physical_devices("GPU"), reason="no GPU here")
DEVICES = ["cpu:1", pytest.param("gpu:0", marks=[pytest.mark.gpu, needs_gpu])]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.quick("a2c", "sac")
def test_every_algorithm_trains_on_another_device_and_resumes_on_the_cpu(
    train, monkeypatch, algo, device
):
    run, variables = Loop.run, []

    def watched_run(loop):
        variables.extend(tf.nest.flatten(loop.agent.state()))
        return run(loop)

    monkeypatch.setattr(Loop, "run", watched_run)
    jit = "auto" if "gpu" in device else algo == "a2c"
    trained = train(algo, "CartPole-v1", run__device=device, run__jit=jit)
    assert {variable.device.rpartition("device:")[2].lower() for variable in variables} == {device}
    assert tf.int32 not in {variable.dtype for variable in variables}
    assert (
        device.upper().encode() not in (trained.path / "saved_model/1/saved_model.pb").read_bytes()
    )
    if algo in ("ppo", "sac") or "gpu" in device:
        resumed = tfrl.resume(trained.path, steps=400, overrides={"run.device": "cpu"})
        assert resumed.summary["updates"] > trained.summary["updates"] > 0


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.slow
def test_the_fused_path_with_memory_on_another_device(train, device):
    changes = {"env__backend": "graph", "run__jit": True, "network__memory": "lstm"}
    run = train("a2c", "CartPole-v1", run__device=device, **changes)
    assert (
        tfrl.evaluate(run.path / "saved_model", episodes=2).mean_return
        == run.summary["best_return"]
    )


@pytest.mark.parametrize("algo", ["a2c", "ppo", "impala"])
@pytest.mark.quick("ppo")
def test_a_list_of_devices_trains(train, algo):
    run = train(algo, "CartPole-v1", run__device=["cpu:0", "cpu:1"], run__jit=algo == "a2c")
    assert (
        last_checkpoint(run.path)["learner"]["optimizers"]["algorithm/optimizer/iterations"]
        >= run.summary["updates"]
        > 0
    )


@pytest.mark.gpu
@pytest.mark.skipif(len(tf.config.list_physical_devices("GPU")) < 2, reason="fewer than two GPUs")
def test_two_gpus_learn_cartpole(tmp_path):
    run = tfrl.train("cartpole-ppo", out=tmp_path, overrides={"run.device": ["gpu:0", "gpu:1"]})
    assert run.summary["best_return"] >= 475


def test_a_missing_gpu_is_an_error_at_the_start_and_a_notice_on_resuming(train, tmp_path, messages):
    with pytest.raises(tfrl.InputError, match="asks for gpu:63, but TensorFlow sees only cpu:0"):
        train("a2c", "CartPole-v1", out=tmp_path / "none", run__device="gpu:63")
    assert not (tmp_path / "none").exists()

    config = train("a2c", "CartPole-v1").path / "config.yaml"
    config.write_text(config.read_text().replace("device: cpu", "device: gpu:63"))
    assert tfrl.resume(config.parent, steps=300).summary["finished"]
    assert any("Continuing on the CPU" in text for text in messages)
