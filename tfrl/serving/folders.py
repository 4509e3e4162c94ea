"""Finding models and their versions on disk."""

import os
from pathlib import Path

from tfrl.errors import InputError, nearest

RUN_EXPORTS = "saved_model"
_GRAPH_FILE = "saved_model.pb"

Fingerprint = frozenset[tuple[Path, int, int]]


def find_models(directory: Path, name: str | None) -> dict[str, Path]:
    """Each model's name and folder of versions, given a model, a run or a folder of those.

    `name` renames a lone model, and picks one out of a folder of models.
    """
    if not directory.is_dir():
        found = "is a file" if directory.exists() else "does not exist"
        raise InputError(
            f"'{directory}' {found}. Expected a model's folder, a run or a folder of models."
        )
    if (directory / _GRAPH_FILE).is_file():
        raise InputError(
            f"'{directory}' is a single SavedModel. Expected the folder that holds its numbered "
            f"versions, as in DIR/1/{_GRAPH_FILE}: serve DIR."
        )
    if folder := _versions_folder(directory):
        return {_checked(_default_name(folder) if name is None else name): folder}

    models = {
        child.name: folder
        for child in _subfolders(directory)
        if (folder := _versions_folder(child))
    }
    if not models:
        raise InputError(
            f"'{directory}' holds no exported model. Expected DIR/1/{_GRAPH_FILE}, a run with "
            f"{RUN_EXPORTS}/1, or a folder of those. 'tfrl export RUN' makes one."
        )
    if name is None:
        return models
    if name not in models:
        raise InputError(f"'{directory}' holds no model named '{name}'. {nearest(name, models)}")
    return {name: models[name]}


def find_versions(folder: Path) -> dict[int, Path]:
    """The subfolders named by a number, newest first."""
    numbered = [
        (int(child.name), child)
        for child in _subfolders(folder)
        if child.name.isascii() and child.name.isdigit() and int(child.name) < 2**63
    ]
    return dict(sorted(numbered, reverse=True))


def fingerprint(version: Path) -> Fingerprint:
    """A value that changes whenever a version's files do."""
    try:
        files = {path: path.stat() for path in version.rglob("*") if path.is_file()}
    except OSError:  # It is being removed.
        return frozenset()
    return frozenset((path, stat.st_size, stat.st_mtime_ns) for path, stat in files.items())


def is_routable(name: str) -> bool:
    return name not in ("", ".", "..") and "/" not in name and name.isprintable()


def _versions_folder(directory: Path) -> Path | None:
    for folder in (directory, directory / RUN_EXPORTS):
        if any((version / _GRAPH_FILE).is_file() for version in find_versions(folder).values()):
            return folder
    return None


def _subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")
    except OSError:
        return []


def _default_name(folder: Path) -> str:
    # Links are not followed: repointing one must not change the name that clients use.
    folder = Path(os.path.normpath(folder.absolute()))
    return folder.parent.name if folder.name == RUN_EXPORTS else folder.name


def _checked(name: str) -> str:
    if not is_routable(name):
        raise InputError(
            f"{name!r} cannot name a model, since the name is one part of a URL's path. "
            "Give --name a word without '/', such as 'cartpole'."
        )
    return name
