"""Choosing what a Ray cluster is sent, so that its nodes can import the user's code."""

import json
import os
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

_NOT_THEIRS = ("tfrl", "__main__", "__mp_main__", "sitecustomize")
_LARGEST_ASSET = 2**20
_NO_ASSETS_BESIDE = ("checkpoints", "saved_model.pb", "pyvenv.cfg")  # a run, a model, a virtualenv


def runtime_env(scratch: Path) -> dict[str, str]:
    """Ray's `runtime_env`, with the files in `scratch`. A job may have sent its own already."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    files = {} if job.get("runtime_env", {}).get("working_dir") else dict(_users_files())
    for name, source in files.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, scratch / name)
    return {"working_dir": str(scratch)} if files else {}


def _users_files() -> Iterator[tuple[Path, Path]]:
    """Each imported module that is not installed: where an import looks for it, and where it is."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or not file.endswith(".py"):
            continue
        source, target = Path(file).resolve(), Path(*name.split("."))
        is_installed = any(source.is_relative_to(Path(place).resolve()) for place in installed)
        if is_installed or not source.is_file() or name.split(".")[0] in _NOT_THEIRS:
            continue
        if source.name == "__init__.py":
            yield from ((target / x.relative_to(source.parent), x) for x in _parts(source.parent))
        else:
            yield target.with_name(f"{target.name}.py"), source


def _parts(package: Path) -> Iterator[Path]:
    """Its modules, since some may be imported late, and small files such as a robot's XML."""
    for path in package.iterdir():
        if path.name.startswith((".", "__pycache__")):
            continue
        if path.is_file() and (
            path.suffix in (".py", ".so") or path.stat().st_size <= _LARGEST_ASSET
        ):
            yield path
        elif path.is_dir() and not any((path / mark).exists() for mark in _NO_ASSETS_BESIDE):
            yield from _parts(path)
