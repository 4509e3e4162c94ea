"""Gathering the user's own modules, for machines that have tfrl installed and nothing of theirs."""

import shutil
import site
import sys
import sysconfig
from pathlib import Path

_NOT_THEIRS = ("tfrl", "__main__", "__mp_main__", "sitecustomize")


def copy_user_modules(folder: Path) -> bool:
    """Copy the source of every imported module that is not installed, and say if there was any."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or not file.endswith(".py"):
            continue
        source = Path(file).resolve()
        is_installed = any(source.is_relative_to(Path(place).resolve()) for place in installed)
        if is_installed or not source.is_file() or name.split(".")[0] in _NOT_THEIRS:
            continue
        target = folder.joinpath(*name.split("."))
        if source.name == "__init__.py":  # a package brings its data files and lazy imports
            ignored = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(source.parent, target, ignore=ignored, dirs_exist_ok=True)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target.with_name(f"{target.name}.py"))
    return any(folder.iterdir())
