"""No signal, pipe, path or damaged file loses work that was good."""

import errno
import json
import logging
import os
import shutil
import signal
import subprocess
import threading
import zipfile

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import tfrl
from tests import toy_envs
from tests.conftest import quick_settings
from tests.inspecting import ROOT, last_checkpoint, same_learners, training_command
from tests.serving.clients import wait_until
from tfrl.experiments.curves import read_curve
from tfrl.inference.versions import newest_version
from tfrl.runs.folder import RunFolder
from tfrl.serving.versions import load_version
from tfrl.training.checkpointer import Checkpointer
from tfrl.training.signals import deferred_signals


@pytest.fixture
def run(cartpole_run, tmp_path):
    """A finished run to spoil."""
    return RunFolder(shutil.copytree(cartpole_run.path, tmp_path / "run"))


@pytest.mark.parametrize("backend", ["subprocess", "sync"])
@pytest.mark.quick("subprocess")
def test_a_run_outlives_its_pipe_and_saves_when_its_terminal_drops(tmp_path, backend):
    changes = {"run__steps": 10**7, "run__checkpoint_seconds": 0, "env__backend": backend}
    command = training_command("a2c", "tests.toy_envs:Talkative", tmp_path, **changes)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "cwd": ROOT}
    with subprocess.Popen(command, **options, preexec_fn=hear_hangups) as process:
        try:
            process.stdout.readline()
            process.stdout.close()
            wait_until(lambda: RunFolder(tmp_path).read_summary().get("steps") or process.poll())
            process.send_signal(signal.SIGHUP)
            assert process.wait(60) == 129
        finally:
            process.kill()
    assert last_checkpoint(tmp_path)["steps"] > 0


def hear_hangups():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def test_a_hangup_is_ignored_under_nohup():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with deferred_signals() as stop:
        signal.raise_signal(signal.SIGHUP)
    signal.signal(signal.SIGHUP, before)
    assert not stop.number


def test_a_signal_during_the_last_export_waits_for_it(run, monkeypatch):
    export = Checkpointer.export

    def interrupted(checkpointer):
        signal.raise_signal(signal.SIGTERM)
        export(checkpointer)

    monkeypatch.setattr(Checkpointer, "export", interrupted)
    with pytest.raises(SystemExit, match="143"):
        tfrl.resume(run.path, steps=700)
    assert run.read_summary()["finished"]
    assert newest_version(run.saved_model).name == "2"


def test_a_second_interrupt_in_a_program_raises_and_leaves_it_alive():
    def interrupt_twice():
        with deferred_signals():
            signal.raise_signal(signal.SIGINT)
            threading.Event().wait(0.6)
            signal.raise_signal(signal.SIGINT)
            pytest.fail("it was put off again")

    with pytest.raises(KeyboardInterrupt):
        interrupt_twice()


@settings(max_examples=2)
@example("lr[0.1] *?\\ 100% #1: {é}" + os.fsdecode(b"\xff"))
@given(st.text("[]*?\\%#:$~'\" -é\n", min_size=1, max_size=8))
def test_any_folder_name_trains_loads_and_serves(tmp_path_factory, monkeypatch, name):
    # pytest-xdist cannot report a message that is not UTF-8.
    monkeypatch.setattr(logging.getLogger("tfrl"), "disabled", True)
    out, overrides = tmp_path_factory.mktemp("names") / name, quick_settings("a2c")
    run = tfrl.train({}, algo="a2c", env="CartPole-v1", out=out, overrides=overrides)
    model = out / "saved_model" / "1"
    assert tfrl.evaluate(model, episodes=2).mean_return == run.summary["best_return"]
    assert load_version("m", 1, model).batchers
    assert read_curve(RunFolder(out))[0]


def test_a_run_whose_folder_is_replaced_stops_and_leaves_the_new_one_alone(train, tmp_path):
    out, moved = tmp_path / "run", tmp_path / "moved"

    def replace(progress):
        out.rename(moved)
        shutil.copytree(moved, out)
        before.update({path: path.stat().st_mtime_ns for path in out.rglob("*")})

    before = {}
    with pytest.raises(tfrl.RunError, match="was moved or deleted"):
        train("a2c", "CartPole-v1", [replace], out, run__checkpoint_seconds=0)
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before
    assert tfrl.resume(moved).summary["finished"]


def test_a_dangling_link_for_runs_is_named(tmp_path):
    (tmp_path / "runs").symlink_to(tmp_path / "unmounted")
    with pytest.raises(tfrl.InputError, match="runs is a link that leads nowhere"):
        RunFolder.unused(tmp_path / "runs" / "new")


def test_a_failure_after_a_good_evaluation_exports_the_best_policy(train, tmp_path):
    changes = {"env__kwargs": {"fault": "reward", "at": 60}, "run__eval_every": 100}
    with pytest.raises(tfrl.RunError, match=r"best policy, which scored 5, is exported to .*/1"):
        train("a2c", toy_envs.Faulty, out=tmp_path, run__steps=1000, **changes)
    assert tfrl.load(tmp_path / "saved_model").metadata["score"] == 5


def test_a_resume_that_would_change_nothing_says_so(run, messages):
    tfrl.resume(run.path, overrides={"run.log_every": 7})
    assert "run.log_every is left as it was" in messages[-1]
    run.write_summary(run.read_summary() | {"finished": False})
    with pytest.raises(tfrl.InputError, match="past a total of 100"):
        tfrl.resume(run.path, steps=100)


def test_cut_files_and_a_deleted_export_are_rebuilt(run, cartpole_run, messages):
    text, summary = run.config_file.read_text(), run.path / "summary.json"
    run.config_file.write_text(text[: text.index("steps: 600") + len("steps: 6")])
    summary.write_text(summary.read_text()[:40])
    with pytest.raises(tfrl.InputError, match=r"summary\.json .* damaged"):
        tfrl.compare(run.path)
    assert tfrl.resume(run.path).summary["best_return"] == cartpole_run.summary["best_return"]
    assert run.config_file.read_text() == text
    assert any("is cut short" in message for message in messages)

    shutil.rmtree(run.saved_model)
    tfrl.resume(run.path)
    assert tfrl.load(run.saved_model).metadata["score"] == cartpole_run.summary["best_return"]
    assert same_learners(run.path, cartpole_run.path)


def test_a_config_that_is_cut_anywhere_or_deleted_comes_back(run):
    data, config = run.config_file.read_bytes(), run.read_config()
    for end in [*range(0, len(data), 37), len(data) - 3]:
        run.config_file.write_bytes(data[:end])
        assert run.read_config() == config
    run.config_file.unlink()
    tfrl.resume(run.path)
    assert run.config_file.read_bytes() == data

    run.config_file.write_bytes(data.replace(b"  seed:", b"\tseed:"))
    with pytest.raises(tfrl.InputError, match="no tabs"):
        tfrl.resume(run.path)


def test_the_last_policy_stands_in_for_a_lost_best_one_with_a_notice(run, messages):
    (run.path / "checkpoints" / "best.npz").unlink()
    run.checkpoints.load("best")
    assert any("best.npz is lost" in message for message in messages)


def test_a_run_outlives_a_new_working_directory_and_the_loss_of_its_checkpoints(
    train, tmp_path, monkeypatch
):
    class Restless(toy_envs.Toy):
        def begin(self):
            os.chdir(tmp_path / "simulator")

        def close(self):
            if self.np_random_seed:  # one that has trained
                raise RuntimeError("the viewer has gone")

    def tidy(progress):
        shutil.rmtree(tmp_path / "run" / "checkpoints", ignore_errors=True)

    (tmp_path / "simulator").mkdir()
    monkeypatch.chdir(tmp_path)
    run = train("a2c", Restless, [tidy], out="run")
    assert run.path == tmp_path / "run"
    assert last_checkpoint(run.path)["steps"] == run.summary["steps"]
    assert newest_version(run.path / "saved_model")


def test_no_worse_export_follows_the_loss_of_the_best_checkpoint(run, messages):
    (run.path / "checkpoints" / "best.npz").write_bytes(b"cut")
    metadata = run.saved_model / "1" / "assets.extra" / "tfrl.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"score": 501}))
    assert tfrl.resume(run.path, steps=700).summary["best_return"] == 501
    assert newest_version(run.saved_model).name == "1"
    assert any("best checkpoint is lost" in message for message in messages)


def test_a_resume_keeps_the_users_files_and_shows_its_new_total(run):
    theirs = [
        run.path / "checkpoints" / "step-backup.npz",
        run.tensorboard / "events.out.tfevents.1",
    ]
    for path in theirs:
        path.write_bytes(b"")
    tfrl.resume(run.path, steps=700)
    assert all(path.exists() for path in theirs)
    assert not list(run.path.rglob("*.damaged"))
    [content] = (
        EventAccumulator(str(run.tensorboard)).Reload().PluginTagToContent("hparams").values()
    )
    assert parse_session_start_info_plugin_data(content).hparams["run.steps"].number_value == 700


def test_a_disk_that_fails_for_a_moment_is_not_taken_for_damage(run, monkeypatch):
    def failing(archive):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(zipfile.ZipFile, "testzip", failing)
    with pytest.raises(tfrl.InputError, match=r"Cannot read .*Input/output error"):
        tfrl.resume(run.path, steps=700)


def test_runs_in_threads_repeat_and_leave_the_global_generators_as_they_were(train, tmp_path):
    def train_in(name):
        train("a2c", "CartPole-v1", out=tmp_path / name, run__eval_episodes=0)

    np.random.seed(1)
    train_in("alone")
    assert np.random.random() == np.random.RandomState(1).random()
    threads = [threading.Thread(target=train_in, args=[name]) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(same_learners(tmp_path / "alone", tmp_path / name) for name in "ab")
