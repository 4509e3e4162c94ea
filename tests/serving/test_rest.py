import asyncio
import contextlib
import gzip
import json
import math
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.serving.clients import PATIENCE, read_reply
from tests.serving.saved_models import DTYPES
from tfrl.serving import limits
from tfrl.serving.catalogue import Catalogue
from tfrl.serving.config import Entry
from tfrl.serving.rest import build_app
from tfrl.serving.service import Service

ROW = [0, 0.5, 2, 1]
MASKED = "masked%20caf%C3%A9"


@pytest.mark.parametrize("base", ["policy", "policy/versions/3"])
def test_status(server, base):
    ok = {"error_code": "OK", "error_message": ""}
    expected = {"model_version_status": [{"version": "3", "state": "AVAILABLE", "status": ok}]}
    assert server.get(base) == (200, expected)


def test_metadata(server):
    _, reply = server.get("policy/metadata")
    assert reply["model_spec"] == {"name": "policy", "signature_name": "", "version": "3"}
    signatures = reply["metadata"]["signature_def"]["signature_def"]
    assert set(signatures) == {"serving_default", "sample"}
    observation = signatures["serving_default"]["inputs"]["observation"]
    assert observation["dtype"] == "DT_FLOAT"
    assert observation["tensor_shape"] == {
        "dim": [{"size": "-1", "name": ""}, {"size": "4", "name": ""}],
        "unknown_rank": False,
    }


def test_health_names_the_versions_in_service(server):
    versions = {"masked café": "1", "plain": "1", "policy": "3", "recurrent": "1"}
    assert server.request("GET", "/health") == (200, {"status": "ok", "models": versions})


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ({"instances": [ROW, ROW[::-1]]}, {"predictions": [2, 1]}),
        ({"instances": [{"observation": ROW}]}, {"predictions": [2]}),
        ({"inputs": [ROW], "signature_name": ""}, {"outputs": [2]}),
        ({"inputs": {"observation": [ROW]}}, {"outputs": [2]}),
        ({"inputs": [ROW] * limits.ROWS}, {"outputs": [2] * limits.ROWS}),
        ({"inputs": [ROW], "note": '\\"' + "[" * 100}, {"outputs": [2]}),
    ],
)
def test_a_lone_input_and_output_may_be_bare(server, body, reply):
    assert server.predict("policy", body) == (200, reply)
    assert server.predict("policy/versions/3", body) == (200, reply)


def test_several_inputs_and_outputs_go_by_name(server):
    row = {"observation": [0, 0], "state": [2, 2.5], "previous_reward": 1}
    _, by_rows = server.predict("recurrent", {"instances": [row, {**row, "state": [0, 0]}]})
    assert by_rows["predictions"] == [
        {"action": 1, "next_state": [3, 3.5]},
        {"action": 0, "next_state": [1, 1]},
    ]
    _, by_columns = server.predict("recurrent", {"inputs": {k: [v] for k, v in row.items()}})
    assert by_columns["outputs"] == {"action": [1], "next_state": [[3, 3.5]]}


def test_the_sample_signature_draws(server):
    _, reply = server.predict("policy", {"signature_name": "sample", "inputs": [[0] * 4] * 500})
    assert set(reply["outputs"]) == {0, 1, 2, 3}


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_survives_the_round_trip(server, dtype):
    if dtype == "bool":
        sent = np.array([[True, False]])
    else:
        bounds = np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
        sent = np.array([[bounds.min, bounds.max]], dtype)
    _, reply = server.predict("plain", {"signature_name": dtype, "instances": sent.tolist()})
    np.testing.assert_array_equal(np.array(reply["predictions"], dtype), sent)


def test_nan_and_infinity_are_tokens_in_both_directions(server):
    body = b'{"signature_name": "float32", "inputs": [[NaN, -Infinity]]}'
    _, reply = server.predict("plain", body)
    np.testing.assert_array_equal(reply["outputs"], [[math.nan, -math.inf]])


def test_a_signature_without_rows_is_served_by_columns(server):
    body = {"signature_name": "total", "inputs": [[1, 2], [3, 4]]}
    assert server.predict("plain", body) == (200, {"outputs": 10})
    status, reply = server.predict("plain", {"signature_name": "total", "instances": [1, 2]})
    assert status == 400
    assert 'Send "inputs"' in reply["error"]


def masked(observation, mask):
    return {"instances": [{"observation": observation, "action_mask": mask}]}


@pytest.mark.parametrize(
    ("model", "body", "words"),
    [
        ("policy", b"", "not valid JSON"),
        ("policy", b'{"inputs": NaN\xff}', "not valid JSON"),
        ("policy", b"[1]", "exactly one of"),
        ("policy", {"instances": [ROW], "inputs": [ROW]}, "exactly one of"),
        ("policy", {"instances": []}, "one or more rows"),
        ("policy", {"instances": ROW}, "shape [4]; expected [-1, 4]"),
        ("policy", {"instances": [ROW, [1]]}, "unequal length"),
        ("policy", {"instances": [[0, 0, 0, "1"]]}, "holds '1'"),
        ("policy", {"instances": [[0, 0, 0, True]]}, "holds True"),
        ("policy", {"instances": [[0, 0, 0, 1e39]]}, "range of float32"),
        ("policy", {"instances": [[0, 0, 0, math.nan]]}, "observation is not finite"),
        ("policy", {"inputs": {"observations": [ROW]}}, "Did you mean 'observation'?"),
        ("policy", {"inputs": [ROW], "signature_name": "sampel"}, "Did you mean 'sample'?"),
        ("policy", {"inputs": [ROW], "signature_name": 1}, "expected a string"),
        ("policy", {"instances": [ROW] * (limits.ROWS + 1)}, f"limit is {limits.ROWS}"),
        ("policy", {"inputs": [ROW] * (limits.ROWS + 1)}, f"limit is {limits.ROWS}"),
        pytest.param("policy", b"[" * 100_000, "recursion limit", id="nesting"),
        pytest.param("policy", b'{"inputs":%b1%b}' % (b"[" * 150, b"]" * 150), "depth", id="deep"),
        ("policy/versions/new", {"inputs": [ROW]}, "expected a whole number"),
        ("plain", {"signature_name": "uint8", "inputs": [[0, 256]]}, "0 to 255"),
        ("plain", {"signature_name": "text", "inputs": ["a"]}, "no signature named 'text'"),
        (MASKED, {"instances": [5]}, "action_mask, observation"),
        (MASKED, {"inputs": {"observation": [5]}}, "'action_mask' is missing"),
        (MASKED, masked(5.0, [True] * 3), "takes integers"),
        (MASKED, masked(5, [1, 1, 0]), "takes true or false"),
        (MASKED, masked(5, [False] * 3), "action_mask allows nothing"),
        (MASKED, {"inputs": {"observation": [5, 5], "action_mask": [[True] * 3]}}, "same number"),
    ],
)
def test_a_wrong_request_is_told_what_is_wrong(server, model, body, words):
    status, reply = server.predict(model, body)
    assert status == 400
    assert words in reply["error"]


@pytest.mark.parametrize(
    ("method", "path", "expected", "words"),
    [
        ("GET", "/v1/models/polcy", 404, "Did you mean 'policy'?"),
        ("GET", "/v1/models/policy/versions/2", 404, "Ask for version 3"),
        ("POST", "/v1/models/policy/versions/2:predict", 404, "Ask for version 3"),
        ("GET", "/v1/models/../metadata", 404, "no model named '..'"),
        ("GET", "/v1/models/plain%2F..%2Fpolicy", 404, "The routes are"),
        ("GET", "/v1/models/policy:predict", 405, "POST BASE:predict"),
        ("POST", "/v1/models/policy", 405, "POST BASE:predict"),
    ],
)
def test_a_wrong_address_is_told_the_right_one(server, method, path, expected, words):
    status, reply = server.request(method, path, {"inputs": [ROW]})
    assert status == expected
    assert words in reply["error"]


def test_a_body_declared_too_large_is_refused_before_it_is_sent(server):
    with contextlib.closing(server.connect()) as connection:
        length = {"Content-Length": limits.BODY_BYTES + 1}
        connection.request("POST", "/v1/models/policy:predict", headers=length)
        status, reply = read_reply(connection)
    assert status == 413
    assert str(limits.BODY_BYTES) in reply["error"]


def test_a_chunked_body_has_the_same_limit(server):
    body = json.dumps({"inputs": [ROW]}).encode().ljust(limits.BODY_BYTES)
    assert server.predict("policy", iter([body])) == (200, {"outputs": [2]})
    assert server.predict("policy", iter([body, b" "]))[0] == 413


def test_a_body_that_never_arrives_is_given_up_on(monkeypatch, models):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0)
    app = build_app(Service(Catalogue({"policy": Entry(models / "policy")})))
    scope = {"type": "http", "method": "POST", "path": "/v1/models/policy:predict", "headers": []}
    incoming, outgoing = asyncio.Queue(), asyncio.Queue()
    asyncio.run(app(scope, incoming.get, outgoing.put))
    assert outgoing.get_nowait()["status"] == 408


def test_a_client_that_hangs_up_harms_nobody(server):
    with contextlib.closing(server.connect()) as connection:
        connection.request("POST", "/v1/models/policy:predict", b"{", {"Content-Length": 100})
    assert server.predict("policy", {"inputs": [ROW]}) == (200, {"outputs": [2]})
    assert "Traceback" not in server.log


def test_concurrent_clients_get_their_own_answers_among_bad_rows(server):
    def ask(index):
        row = [math.nan] * 4 if index % 5 == 0 else np.eye(4)[index % 4].tolist()
        return server.predict("policy", {"instances": [row] * (1 + index % 3)})

    with ThreadPoolExecutor(32) as pool:
        for index, (status, reply) in enumerate(pool.map(ask, range(400))):
            if index % 5 == 0:
                assert status == 400
            else:
                assert reply == {"predictions": [index % 4] * (1 + index % 3)}


def test_every_printed_curl_line_works(server):
    lines = re.findall(r"^ +(curl .*)$", server.log, re.MULTILINE)
    environment = {**os.environ, "no_proxy": "127.0.0.1"}
    replies = [
        json.loads(subprocess.check_output(line, shell=True, env=environment, timeout=PATIENCE))
        for line in lines
    ]
    recurrent = {"action": [0], "next_state": [[1, 0]]}
    assert [reply["outputs"] for reply in replies] == [[0], [0], [0], recurrent]
    assert max(map(len, lines)) < 300


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (gzip.compress(json.dumps({"inputs": [ROW]}).encode().ljust(limits.BODY_BYTES)), 200),
        (gzip.compress(b" " * (limits.BODY_BYTES + 1)), 413),
        (gzip.compress(json.dumps({"inputs": [ROW]}).encode())[:-9], 400),
        (b"{}", 400),
    ],
    ids=["at the limit", "over it", "cut short", "not gzip"],
)
def test_gzip(server, body, status):
    assert server.predict("policy", body, {"Content-Encoding": "gzip"})[0] == status
