"""A folder of numbered model versions, laid out as TensorFlow Serving expects."""

import contextlib
import errno
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tfrl.errors import InputError
from tfrl.inference import names


def newest_version(folder: Path) -> Path | None:
    whole = [path for path in _numbered(folder) if (path / names.MODEL_FILE).is_file()]
    return whole[-1] if whole else None


@contextlib.contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A place to write a version, under a name that servers ignore."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(prefix=".partial-", dir=folder)
    except OSError as error:
        raise InputError(f"Cannot export to {folder}: {error.strerror}.") from error
    with temporary:
        yield Path(temporary.name) / "model"


def publish(staged: Path, folder: Path) -> Path:
    """Make a staged version the next one, in a single step."""
    while True:
        taken = _numbered(folder)
        try:
            return staged.rename(folder / str(int(taken[-1].name) + 1 if taken else 1))
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # another export came first
                raise


def _numbered(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("*") if path.name.isascii() and path.name.isdigit()]
    return sorted(found, key=lambda path: int(path.name))
