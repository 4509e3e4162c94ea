"""Which files a path stands for, and their formats."""

import glob
import os
from pathlib import Path

from tfrl.errors import InputError

TABLES = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".jsonl": "json", ".ndjson": "json"}


def table_format(path: Path) -> str | None:
    return TABLES.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def is_minari(path: Path) -> bool:
    return (path / "data" / "metadata.json").is_file()


def absolute(pattern: str) -> str:
    """What finds the same data from any working directory. A Minari id becomes its folder."""
    path = Path(pattern).expanduser()
    installed = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    if path.exists() or is_minari(installed / path):
        return str((path if path.exists() else installed / path).resolve())
    return str(glob.escape(str(Path.cwd())) / path)


def find(pattern: str) -> list[Path]:
    """Tables, or the folders of Minari datasets."""
    found = glob.glob(pattern, recursive=True)  # noqa: PTH207
    paths = [Path(pattern)] if Path(pattern).exists() else sorted(map(Path, found))
    if not paths:
        raise InputError(f"There are no data at {pattern}.")
    for path in paths:
        if path.is_dir() and not is_minari(path):
            raise InputError(
                f"The folder {path} is no Minari dataset, since it has no data/metadata.json. For "
                f"the tables in a folder, give a pattern in quotes, such as '{path}/*.csv'."
            )
        if not path.is_dir() and not table_format(path):
            raise InputError(f"{path} is no table: expected a name in {', '.join(TABLES)}.")
    return paths
