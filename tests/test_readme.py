"""The README's first screen, as a newcomer runs it, and an install outside the checkout."""

import json
import re
import subprocess
import sys
import zipfile

import pytest

from tests.inspecting import ROOT, command
from tests.serving.conftest import running_server


@pytest.mark.slow
def test_from_training_to_an_answer_from_the_server(tmp_path):
    readme = (ROOT / "README.md").read_text()
    for name in ("train", "evaluate"):
        arguments = re.search(rf"tfrl ({name} [^`\n]+)", readme)[1].split()
        done = command(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert float(re.search(r"mean return +(\S+)", done.stdout)[1]) >= 475

    served = tmp_path / re.search(r"tfrl serve (\S+)", readme)[1]
    body, route = re.search(r"curl -d '(.+)' http://[^/]+(\S+)", readme).groups()
    with running_server(served, tmp_path / "log") as server:
        assert server.request("POST", route, json.loads(body)) == (200, {"predictions": [1]})


@pytest.mark.slow
def test_the_wheel_trains_a_preset_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)  # the working directory comes first on the import path
    assert (tmp_path / "tfrl" / "py.typed").is_file()
    assert (tmp_path / "tfrl" / "configs" / "cartpole-ppo.yaml").is_file()
    assert command("train", "cartpole-ppo", "--steps=500", cwd=tmp_path).returncode == 0


@pytest.mark.slow
def test_the_manuals_python_example_runs(tmp_path):
    example = re.search(r"```python\n(.+?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert float(printed) > 100
