"""Imports point one way, and the light parts stay light."""

import ast
import subprocess
import sys

import tfrl
from tests.inspecting import ROOT

ORDER = [
    ["errors", "types", "runtime", "console", "seeds", "imports", "graphs", "variables"],
    ["spaces"],
    ["returns", "losses"],
    ["config"],
    ["envs"],
    ["networks"],
    ["data"],
    ["learning"],
    ["algorithms"],
    ["runs"],
    ["inference"],
    ["evaluation"],
    ["planning"],
    ["trainers"],
    ["training"],
    ["experiments"],
    ["serving"],
    ["api"],
    ["cli", "__init__", "__main__"],
]
LEVELS = {name: level for level, names in enumerate(ORDER) for name in names}


def imports_between_parts():
    for path in (ROOT / "tfrl").rglob("*.py"):
        part = path.relative_to(ROOT / "tfrl").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "tfrl":
                for alias in node.names:
                    yield part, f"{node.module}.{alias.name}".split(".")[1]


def test_imports_point_up_the_list():
    assert not {(a, b) for a, b in imports_between_parts() if LEVELS[b] > LEVELS[a]}


def test_serving_knows_nothing_of_training():
    used = {imported for part, imported in imports_between_parts() if part == "serving"}
    assert used <= {"serving", "errors", "runtime", "types"}


def test_the_command_line_configs_and_workers_need_no_tensorflow_or_ray():
    modules = (
        "tfrl.cli.main, tfrl.api, tfrl.training.launch, tfrl.envs.vector.worker, tfrl.envs.factory"
    )
    program = f"import sys, {modules}; print({{'tensorflow', 'keras', 'ray'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs" / "python.md").read_text()
    for name in tfrl.__all__:
        assert getattr(tfrl, name)
        assert f"tfrl.{name}" in page
