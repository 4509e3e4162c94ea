"""The file format of a checkpoint: a zip of `manifest.json` and one `.npy` file for each array."""

import errno
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tfrl.errors import InputError
from tfrl.runs.files import replacing
from tfrl.types import State

FORMAT_VERSION = 2

_MANIFEST = "manifest.json"
_ARRAY = "$array"
# Larger arrays are mapped and not read, so that restoring a replay buffer needs no second copy.
_LARGEST_READ = 2**24


class Damaged(Exception):
    pass


def write_archive(path: Path, state: State) -> None:
    """Store nested dicts of variables, arrays and JSON values."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:

        def store(value: Any, name: str) -> Any:
            if isinstance(value, Mapping):
                return {key: store(item, f"{name}/{key}") for key, item in value.items()}
            if not hasattr(value, "dtype"):
                return value
            member = f"{name[1:]}.npy"
            with archive.open(member, "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, np.asarray(value, order="C"), allow_pickle=False)
            return {_ARRAY: member}

        manifest = {"format_version": FORMAT_VERSION} | store(state, "")
        archive.writestr(_MANIFEST, json.dumps(manifest))


def read_archive(path: Path) -> State:
    """Read what `write_archive` stored, after checking every member against its checksum."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            if broken := archive.testzip():
                raise Damaged(f"'{broken}' fails its checksum")
            manifest = json.loads(archive.read(_MANIFEST))
            check_format(path, manifest["format_version"], FORMAT_VERSION)

            def load(value: Any) -> Any:
                if not isinstance(value, dict):
                    return value
                if value.keys() == {_ARRAY}:
                    return _read_array(file, archive, archive.getinfo(value[_ARRAY]))
                return {key: load(item) for key, item in value.items()}

            return load(manifest)
    except (InputError, Damaged, MemoryError):
        raise
    except Exception as error:  # damage to a zip's own records surfaces as errors of many types
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # a bad seek
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        raise Damaged(str(error)) from error


def check_format(path: Path, found: int, newest_known: int) -> None:
    if found > newest_known:
        raise InputError(
            f"{path} has format version {found}, and this tfrl reads up to {newest_known}. "
            "Upgrade tfrl."
        )


def _read_array(file: BinaryIO, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as stream:
        start = file.tell()  # opening a member leaves the file at its first byte
        if member.file_size <= _LARGEST_READ:
            return np.lib.format.read_array(stream, allow_pickle=False)
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        start += stream.tell()
    if dtype.hasobject:
        raise Damaged(f"'{member.filename}' holds Python objects")
    return np.memmap(file, dtype, "r", start, shape)
