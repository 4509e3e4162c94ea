"""`metrics.csv` and MLflow."""

import csv
import socket

import pytest
from mlflow import MlflowClient

import tfrl
from tests.inspecting import stop_at
from tfrl.experiments.curves import read_curve
from tfrl.runs.folder import RunFolder
from tfrl.runs.metrics_table import MetricsTable, read_rows

ODD = 'my, "odd"\nnäme/../x'


def log_odd(progress):
    progress.log(ODD, progress.steps)


def test_the_table_is_cut_back_as_the_tensorboard_log_is(train):
    own = {"algorithm__rollout_steps": 5, "run__steps": 600, "run__eval_every": 200}
    run = train("a2c", "CartPole-v1", [*stop_at(300), log_odd], **own)
    tfrl.resume(run.path, callbacks=stop_at(500))
    max((run.path / "checkpoints").glob("step-*")).unlink()
    with (run.path / "metrics.csv").open("a") as file:
        file.write("59")  # as a kill leaves it
    tfrl.resume(run.path, callbacks=[log_odd])

    with (run.path / "metrics.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert next(iter(rows[0])) == "step"
    assert [int(row["step"]) // 100 for row in rows] == [1, 2, 3, 4, 5, 6]
    for name in ("episode/return", "eval/return", "loss/value", ODD):
        steps, values = read_curve(RunFolder(run.path), name)
        assert [int(row["step"]) for row in rows if row[name]] == steps
        assert [float(row[name]) for row in rows if row[name]] == pytest.approx(values)


@pytest.mark.parametrize(
    ("saved", "is_kept"),
    [("\ufeffstep,a\r\n1,0.5\r\n2,3\r\n", True), ("step;a\n1;0,5\n2;3\n", False)],
)
def test_a_table_that_a_spreadsheet_saved_is_kept_or_set_aside(tmp_path, messages, saved, is_kept):
    path = tmp_path / "metrics.csv"
    path.write_bytes(saved.encode())
    MetricsTable(path, 1).scalars({"b": 2.0}, 1)
    assert read_rows(path) == [{"step": 1, "b": 2} | ({"a": 0.5} if is_kept else {})]
    assert is_kept or (tmp_path / "metrics.damaged").read_bytes() == saved.encode()
    assert bool(messages) != is_kept


def test_mlflow_gets_one_run_across_a_resume(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/store.db")
    run = train(
        "a2c", "CartPole-v1", [*stop_at(200), log_odd], run__steps=400, run__trackers=["mlflow"]
    )
    tfrl.resume(run.path)

    client = MlflowClient()
    [tracked] = client.search_runs([client.get_experiment_by_name("tfrl").experiment_id])
    assert (tracked.info.status, tracked.data.params["algorithm.name"]) == ("FINISHED", "a2c")
    history = client.get_metric_history(tracked.info.run_id, "loss/value")
    rows = read_rows(run.path / "metrics.csv")
    assert [(x.step, x.value) for x in history] == [(x["step"], x["loss/value"]) for x in rows]
    assert tracked.data.metrics["my_ _odd__näme/_/x"] == rows[1]["step"]


def test_a_tracker_that_fails_costs_only_itself(train, monkeypatch, messages):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert train("a2c", "CartPole-v1", run__trackers=["mlflow"]).summary["finished"]
    assert sum("MLflow failed" in text for text in messages) == 1
