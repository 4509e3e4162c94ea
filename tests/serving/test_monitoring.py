"""Metrics, drift and the request log."""

import csv
import json
import re
import shutil
import socket
import subprocess
import time
from urllib.request import urlopen

import duckdb
import gymnasium as gym
import numpy as np
import pytest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import tfrl
from tests.inspecting import ROOT
from tests.serving.clients import PATIENCE, predict_request, wait_until
from tfrl.serving import limits
from tfrl.serving.log_file import Answered
from tfrl.serving.request_log import RequestLog


def from_the_manual(language):
    page = (ROOT / "docs/monitoring.md").read_text()
    return re.search(rf"```{language}\n(.+?)```", page, re.DOTALL)[1]


def play(server, env, episodes, units=1):
    """Rows of what happened, under the ids that the server was given."""
    for episode in range(episodes):
        (observation, _), step, is_over = env.reset(seed=episode), 0, False
        while not is_over:
            body, name = {"instances": [(observation * units).tolist()]}, f"{episode}-{step}"
            [action] = server.predict("pendulum", body, {"X-Request-Id": name})[1]["predictions"]
            observation, reward, terminated, truncated, _ = env.step(np.float32(action))
            yield {"id": name, "episode": episode, "step": step, "reward": reward}
            step, is_over = step + 1, terminated or truncated


def test_requests_are_counted_and_no_client_adds_a_series(server):
    def series():
        return {(x.name, *x.labels.values()) for x in server.metrics("")}

    def counts():
        own = {"model": "policy", "version": "3"}
        names = "requests_total", "errors_total", "request_seconds_count", "batch_rows_sum"
        return np.array([server.metric(f"tfrl_{name}", **own) for name in names])

    before, known = counts(), series()
    server.predict("policy", {"inputs": [[0, 1, 0, 0]] * 3})
    server.predict("policy", {"inputs": [[0, 1]]})
    for path in ("nobody", "policy/versions/77", "policy/labels/x"):
        assert server.predict(path, {"signature_name": "y", "inputs": []})[0] == 404
    assert (counts() - before).tolist() == [2, 1, 1, 3]
    assert series() == known


def test_drift_and_actions_agree_with_numpy(start_server, train):
    run = train("a2c", "Pendulum-v1")
    server, policy = start_server(run.path, "--name=p"), tfrl.load(run.path / "saved_model")
    rows = np.random.default_rng(0).normal([0, 0.2, 1], [0.3, 0.1, 2], (3, 200, 3))
    actions = [server.predict("p", {"inputs": x.tolist()})[1]["outputs"] for x in rows]
    trained = policy.metadata["statistics"]["observation"]
    scores = np.clip((rows.reshape(-1, 3) - trained["mean"]) / trained["std"], -10, 10)
    for name, expected in [
        ("observation_shift", scores.mean(axis=0)),
        ("observation_spread", scores.std(axis=0)),
        ("actions_total", np.histogram(actions, 10, (-2, 2))[0]),
    ]:
        np.testing.assert_allclose(
            [x.value for x in server.metrics(f"tfrl_{name}")], expected, 1e-4
        )


def test_the_log_has_a_line_for_each_answered_row(start_server, models, tmp_path):
    path, name = tmp_path / "requests.jsonl", 'a "b"\\n'
    server = start_server(models / "policy", f"--request-log={path}")
    server.predict("policy", {"inputs": [[0, 1, 0, 0], [0, 0, 0.5, 0]]}, {"X-Request-Id": name})
    server.predict("policy", {"inputs": [[0, 1]]})
    with server.channel() as channel:
        request = predict_request("policy", observation=np.float32([[9, 0, 0, 0]]))
        PredictionServiceStub(channel).Predict(request, PATIENCE, [("x-request-id", "c")])
    server.process.terminate()
    server.process.wait(PATIENCE)
    first, second, third = map(json.loads, path.read_text().splitlines())
    assert second.pop("time") == first["time"] <= third["time"]
    assert second.pop("signature") == "serving_default"
    observed = {f"observation_{n}": x for n, x in enumerate([0, 0, 0.5, 0])}
    assert second == {"model": "policy", "version": 3, "id": name, "row": 1, "action": 2} | observed
    assert (third["id"], third["row"], third["action"]) == ("c", 0, 0)


def answered(rows):
    tensors = {"time": np.zeros(rows)}, {"y": np.ones((rows, 2))}
    return Answered(0.0, "m", 1, "sample", None, rows, *tensors)


def test_lines_that_cannot_be_written_or_held_are_counted(tmp_path, monkeypatch):
    path = tmp_path / "requests.jsonl"
    path.symlink_to("/dev/full")
    log = RequestLog(path)
    log.add(answered(3))
    wait_until(lambda: log.lost_lines == 3)
    path.unlink()
    monkeypatch.setattr(limits, "UNWRITTEN_LOG_BYTES", 5000)
    for rows in (1000, 2):
        log.add(answered(rows))
    log.close()
    lines = list(map(json.loads, path.read_text().splitlines()))
    assert (log.lost_lines, [(x["input_time"], x["y_1"]) for x in lines]) == (1003, [(0, 1)] * 2)


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory):
    return tfrl.train("pendulum-ppo", out=tmp_path_factory.mktemp("runs") / "pendulum").path


@pytest.mark.slow
def test_a_served_policy_is_cloned_from_its_log(start_server, pendulum, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = start_server(pendulum, "--request-log=requests.jsonl")
    outcomes = list(play(server, gym.make("Pendulum-v1"), 50))
    with (tmp_path / "outcomes.csv").open("w") as file:
        writer = csv.DictWriter(file, outcomes[0])
        writer.writeheader()
        writer.writerows(outcomes)
    server.process.terminate()
    server.process.wait(PATIENCE)
    duckdb.execute(from_the_manual("sql"))
    clone = tfrl.train(algo="bc", data="steps.parquet", out="clone").path
    theirs, ours = (tfrl.evaluate(x, "Pendulum-v1", 50, seed=999) for x in (pendulum, clone))
    assert ours.mean_return > theirs.mean_return - 30  # random play is 1,000 lower


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("prometheus"), reason="Prometheus is not on the PATH")
def test_the_manuals_alert_fires_on_other_units_alone(start_server, pendulum, tmp_path):
    server, env = start_server(pendulum), gym.make("Pendulum-v1")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    (tmp_path / "rules.yml").write_text(from_the_manual("yaml").replace("for: 5m", "for: 2s"))
    target = {"static_configs": [{"targets": [server.rest_address]}], "job_name": "tfrl"}
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [target | {"metrics_path": "/monitoring/prometheus/metrics"}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))

    def query(expression):
        with urlopen(f"http://{address}/api/v1/query?query={expression}") as reply:
            return [x["metric"] for x in json.load(reply)["data"]["result"]]

    def firing():
        return [x["entry"] for x in query("ALERTS") if x["alertstate"] == "firing"]

    command = ["prometheus", "--config.file=prometheus.yml", f"--web.listen-address={address}"]
    command.append("--storage.tsdb.path=data")
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            list(play(server, env, 20))
            time.sleep(5)
            wait_until(lambda: query("tfrl_observation_shift"))
            time.sleep(4)
            assert not firing()
            list(play(server, env, 5, units=np.array([1, 1, 180 / np.pi])))
            wait_until(firing)
            assert firing() == ["2"]
        finally:
            prometheus.kill()
