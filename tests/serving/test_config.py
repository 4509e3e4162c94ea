"""`--config`: version policies, labels, and changing them while serving."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.serving import saved_models
from tests.serving.clients import PATIENCE, predict_request, wait_until
from tfrl.errors import InputError
from tfrl.serving.catalogue import Catalogue
from tfrl.serving.config import read_config
from tfrl.serving.server import serve


def text_of(policy="", name="shop", **labels):
    labelled = " ".join(f'version_labels {{ key: "{k}" value: {x} }}' for k, x in labels.items())
    return f"""model_config_list {{
      # A comment.
      config {{
        name: "{name}" base_path: "shop" model_platform: "tensorflow"
        model_version_policy {{ {policy} }} {labelled}
      }}
    }}"""


@pytest.fixture
def config(models, tmp_path):
    """Its folder has versions 1 to 3 of a model."""
    for number in "123":
        shutil.copytree(models / "policy/3", tmp_path / "shop" / number)
    return tmp_path / "models.config"


def catalogue_of(config, text):
    config.write_bytes(text.encode())
    return Catalogue(read_config(config), config)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (text_of(), [3]),
        ("\ufeff" + text_of("latest { num_versions: 2 }").replace("\n", "\r\n"), [3, 2]),
        (text_of("all {}"), [3, 2, 1]),
        (text_of("specific { versions: [1, 2] }"), [2, 1]),
        (text_of(stable=1), [3, 1]),
    ],
)
def test_version_policies(config, text, numbers):
    model = catalogue_of(config, text).find("shop")
    assert [x.version for x in model.status().model_version_status] == numbers
    assert model.version().number == numbers[0]


def test_a_wrong_config_leaves_the_old_one_in_force(config, caplog):
    catalogue = catalogue_of(config, text_of(stable=1))
    loaded = catalogue.find("shop").version("stable")
    for text, message in [
        ("", "names no model"),
        (text_of(stable=2)[:-9], "is no ModelServerConfig"),
        (text_of().replace("base_path", "base"), 'no field named "base"'),
        (text_of(name="a/b"), "one part of a URL's path"),
        (text_of("specific { versions: 1 }", stable=2), "which its policy leaves out"),
        (text_of().replace('path: "shop"', 'path: "nowhere"'), "holds no version of 'shop'"),
        (text_of().replace("model_platform", "logging_config {} model_platform"), "--request-log"),
        (text_of().replace('path: "shop"', f'path: "{"a" * 300}"'), "File name too long"),
        (text_of("specific { versions: 9 }"), "Version 9 of 'shop' is not in"),
        (text_of(stable=4), "Version 4 of 'shop' is not in"),
    ]:
        config.write_text(text)
        catalogue.refresh()
        catalogue.refresh()
        assert caplog.text.count(message) == 1
        assert catalogue.find("shop").version("stable") is loaded

    assert "no longer loads" not in caplog.text
    shutil.copytree(config.parent / "shop/1", config.parent / "shop/4")
    catalogue.refresh()
    assert (catalogue.find("shop").version("stable").number, catalogue.config_error) == (4, "")


def test_a_labelled_version_outlives_its_folder(config):
    catalogue = catalogue_of(config, text_of(canary=3))
    shutil.rmtree(config.parent / "shop/3")
    catalogue.refresh()
    assert [catalogue.find("shop").version(x).number for x in (None, "canary", 2)] == [3, 3, 2]


def test_moving_a_label_under_load_fails_no_request(config, start_server):
    saved_models.save_policy(config.parent / "shop/4", offset=10)
    config.write_text(text_of("specific { versions: 1 }", stable=1))
    server, finished = start_server(f"--config={config}"), threading.Event()
    request = predict_request("shop", observation=np.float32([[1, 0, 0, 0]]))
    request.model_spec.version_label = "stable"

    def over_rest():
        status, reply = server.predict("shop/labels/stable", {"instances": [[1, 0, 0, 0]]})
        assert status == 200, reply
        return reply["predictions"][0]

    def keep_asking(ask):
        return {ask() for _ in iter(lambda: finished.wait(0.002), True)}

    with server.channel() as channel, ThreadPoolExecutor() as pool:
        stub = PredictionServiceStub(channel)
        over_grpc = lambda: stub.Predict(request, PATIENCE).outputs["action"].int64_val[0]  # noqa: E731
        clients = [pool.submit(keep_asking, ask) for ask in (over_rest, over_grpc) * 2]
        try:
            for number, action in ((4, 10), (1, 0)):
                config.write_text(text_of(f"specific {{ versions: {number} }}", stable=number))
                wait_until(lambda action=action: over_rest() == action)
        finally:
            finished.set()
        assert [client.result() for client in clients] == [{0, 10}] * 4
    assert server.get("shop/labels/stable/metadata")[1]["model_spec"]["version"] == "1"
    assert server.get("shop/labels/stabel")[0] == 404
    assert {x.labels["version"] for x in server.metrics("tfrl_requests")} == {"", "1"}


@pytest.mark.parametrize(
    ("directory", "name", "has_config", "message"),
    [
        (".", None, True, "either DIR or"),
        (None, None, False, "either"),
        (None, "a", True, "--name"),
    ],
)
def test_a_config_excludes_the_other_ways_to_say_what_is_served(
    config, directory, name, has_config, message
):
    with pytest.raises(InputError, match=message):
        serve(directory, name, "127.0.0.1", 0, 0, config if has_config else None)
