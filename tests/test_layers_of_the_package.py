"""Imports point one way, algorithms keep to themselves, and the light parts stay light."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest

import tfrl
from tests.inspecting import ROOT
from tfrl.config.algorithms import ALGORITHMS

ORDER = [
    ["errors", "types", "metrics", "runtime", "streams"],
    ["console", "seeds", "imports", "graphs", "variables"],
    ["blame", "cuda", "programs", "numpy_programs", "leaves", "returns", "losses"],
    ["spaces"],
    *(
        [name]
        for name in [
            "config",
            "envs",
            "datasets",
            "networks",
            "data",
            "learning",
            "algorithms",
            "extend",
            "runs",
        ]
    ),
    *(
        [name]
        for name in ["inference", "evaluation", "planning", "trainers", "training", "experiments"]
    ),
    *([name] for name in ["serving", "api", "__init__", "cli", "__main__"]),
]
LEVELS = {name: level for level, names in enumerate(ORDER) for name in names}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text())
    for path in (ROOT / "tfrl").rglob("*.py")
}


def imported_by(tree):
    """Imports inside functions, and those for types alone, count too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = [node.module] if isinstance(node, ast.ImportFrom) else []
            for alias in node.names:
                whole = ".".join([*base, alias.name])
                candidates = whole, f"{whole}.__init__", *base, *(f"{x}.__init__" for x in base)
                yield from [name for name in candidates if name in MODULES][:1]


def imports_between_parts():
    pairs = {(name, other) for name, tree in MODULES.items() for other in imported_by(tree)}
    return {(name.split(".")[1], other.split(".")[1]) for name, other in pairs}


def test_imports_point_up_the_list():
    assert not {(a, b) for a, b in imports_between_parts() if LEVELS[b] > LEVELS[a]}


def test_no_imports_form_a_circle():
    graph = {name: set(imported_by(tree)) for name, tree in MODULES.items()}
    graphlib.TopologicalSorter(graph).prepare()
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(graph | {"tfrl.planning.plan": {"tfrl.trainers.ray"}}).prepare()


def questions_about_the_algorithm(tree):
    """Its name as a constant or in a comparison, its code imported, or its type tested."""
    for node in ast.walk(tree):
        text = ast.unparse(node) if isinstance(node, ast.expr | ast.ImportFrom) else ""
        compares = isinstance(node, ast.Compare)
        if (
            (isinstance(node, ast.Constant) and str(node.value).lower() in ALGORITHMS)
            or (compares and re.search(r"(algorithm|settings)\.(name|trainer|learner)", text))
            or re.match(r"from tfrl\.(algorithms|config\.algorithms import .*Settings)", text)
            or re.match(r"(isinstance|issubclass)\(.*(algorithm|settings|learner)\b.*,", text)
        ):
            yield text


def test_only_algorithms_and_their_settings_know_which_one_is_running():
    allowed = ("tfrl.algorithms", "tfrl.config", "tfrl.runs.migration", "tfrl.extend")
    others = {name: tree for name, tree in MODULES.items() if not name.startswith(allowed)}
    assert not [(k, text) for k in others for text in questions_about_the_algorithm(others[k])]


@pytest.mark.parametrize(
    "source",
    [
        "slow = name in ('sac', 'silcr')",
        "same = config.algorithm.name == other",
        "from tfrl.config.algorithms import PPOSettings",
        "from tfrl.algorithms.sac import SAC",
        "replays = isinstance(config.algorithm, kind)",
    ],
)
def test_such_a_question_would_be_found(source):
    assert list(questions_about_the_algorithm(ast.parse(source)))


def test_serving_knows_nothing_of_training():
    used = {imported for part, imported in imports_between_parts() if part == "serving"}
    assert not used & {"config", "networks", "data", "learning", "inference", "training"}


def test_the_command_line_configs_and_workers_need_no_tensorflow_or_ray():
    modules = "tfrl.cli.main, tfrl.api, tfrl.planning.check, tfrl.training.launch"
    modules += ", tfrl.envs.vector.worker, tfrl.envs.factory"
    program = f"import sys, {modules}; print({{'tensorflow', 'keras', 'ray'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs" / "python.md").read_text()
    for name in tfrl.__all__:
        assert getattr(tfrl, name)
        assert re.search(rf"^(tfrl\.{name}\(|.*`tfrl\.{name}\b)", page, re.M), name
