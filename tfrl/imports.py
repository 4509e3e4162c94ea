"""Finding the user's code from text such as `module:name` or `file.py:name`."""

import functools
import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from tfrl.errors import InputError, nearest


def import_module(name: str) -> ModuleType:
    """Import a module or a `.py` file, looking in the working directory too."""
    _search(Path.cwd())
    try:
        return _import_file(Path(name)) if name.endswith(".py") else importlib.import_module(name)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot import '{name}': {type(error).__name__}: {error}") from error


def import_callable(path: str) -> Any:
    """Import `module:name`, `file.py:name` or `module.name`."""
    module_name, _, name = path.rpartition(":" if ":" in path else ".")
    if not module_name:
        raise InputError(f"'{path}' is not an import path; expected module:name.")
    module = import_module(module_name)
    try:
        found = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [other for other in dir(module) if not other.startswith("_")]
        raise InputError(f"'{module_name}' has no '{name}'. {nearest(name, public)}") from None
    if not callable(found):
        raise InputError(f"'{path}' is a {type(found).__name__}; expected a class or a function.")
    return found


def absolute(path: str) -> str:
    """An import path that finds the same file from any working directory."""
    file, _, name = path.rpartition(":")
    return f"{Path(file).expanduser().resolve()}:{name}" if file.endswith(".py") else path


def _import_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    name = f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if not path.exists() and importlib.util.find_spec(name):
        return importlib.import_module(name)  # on a cluster's node, which was sent a copy
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise InputError(f"There is no file {path}.")
        _search(path.parent)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
