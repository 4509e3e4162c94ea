"""From the `data` section to a `Dataset`."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.config.sections import DataSettings
from tfrl.datasets import formats
from tfrl.datasets.columns import with_action_space
from tfrl.datasets.dataset import Dataset
from tfrl.datasets.episodes import to_dataset
from tfrl.datasets.rows import Rows
from tfrl.errors import InputError, import_extra
from tfrl.leaves import MASK
from tfrl.spaces import Spaces

log = logging.getLogger("tfrl")


@np.errstate(invalid="ignore", over="ignore")  # what is no number is refused by name
def load_dataset(settings: DataSettings, spaces: Spaces | None) -> Dataset:
    """`spaces` are the env's, if there is one."""
    paths = formats.find(str(settings.path))
    sources = [_open(path, settings) for path in paths]
    described = (source for source, path in zip(sources, paths, strict=True) if path.is_dir())
    spaces = spaces or next((source.spaces() for source in described), None)
    if spaces:
        if settings.action_space:
            raise InputError("data.action_space is for a table with no env. Leave it out.")
        return to_dataset(Rows(sources, spaces, masked=bool(spaces.mask_source)), spaces)
    read_as = sources[0].spaces()
    rows = Rows(sources, read_as, masked=True)
    mask_size = rows.arrays[MASK].shape[1] if MASK in rows.arrays else 0
    spaces = with_action_space(read_as, settings.action_space, rows.arrays["action"], mask_size)
    if not settings.action_space:
        log.warning("The action space is a guess from the table. data.action_space overrules it.")
    return to_dataset(rows, spaces)


def _open(path: Path, settings: DataSettings) -> Any:
    if not path.is_dir():
        return import_extra("tfrl.datasets.tables", "data", "A table").Table(path, settings)
    for key in settings.model_dump(exclude_defaults=True, exclude={"path"}):
        raise InputError(f"data.{key} is for tables, and {path} is a Minari dataset.")
    return import_extra("tfrl.datasets.minari_format", "data", "Minari").MinariSource(path)
