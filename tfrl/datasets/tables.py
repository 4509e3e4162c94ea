"""Reading and writing CSV, Parquet and JSON Lines, through DuckDB."""

import contextlib
import glob
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from tfrl.config.sections import DataSettings
from tfrl.datasets.columns import MOST_COLUMNS, entry_names, space_of_columns
from tfrl.datasets.dataset import Episode
from tfrl.datasets.formats import table_format
from tfrl.errors import InputError, RunError
from tfrl.leaves import MASK, Leaf
from tfrl.spaces import Spaces
from tfrl.types import Arrays

log = logging.getLogger("tfrl")

_CSV: Any = {
    "auto_detect": False,
    "hive_partitioning": False,
    "header": True,
    "quotechar": '"',
    "escapechar": '"',
    "buffer_size": 2**22,
}
_CELLS_AT_ONCE = 2**18
_SAMPLE_BYTES, _SAMPLE_CELLS = 2**20, 2**18
_NUMBERS = {"boolean", "utinyint", "integer", "bigint", "float", "double"}  # others go through text
_DELIMITER = r"\s*[,;\t]\s*"
# Not 1,234, where the comma may as well mark thousands.
_DECIMAL_COMMA, _THOUSANDS = r"[-+]?\d*,\d+([eE][-+]?\d+)?", r"[-+]?[1-9]\d{0,2},\d{3}"


_OPTIONS: Any = {
    "autoinstall_known_extensions": False,  # or it downloads any that a file calls for
    # With these it holds little more of a file than the part that it is handing over.
    "enable_external_file_cache": False,
    "read_ahead_depth": 0,
    "allocator_flush_threshold": "1MB",
    "allocator_bulk_deallocation_flush_threshold": "1MB",
}


def _connection() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(":memory:tfrl", config=_OPTIONS)
    return database.execute(
        "SET enable_progress_bar = false; SET disable_parquet_prefetching = true"
    )


class Table:
    """One file, as a `Source`. Names of columns are compared without case."""

    def __init__(self, path: Path, settings: DataSettings) -> None:
        self._path, self._settings, self._format = path, settings, table_format(path)
        self._has_semicolons = self._has_decimal_commas = False
        stems = settings.observation, settings.action
        self._stems = tuple(f"{stem.lower()}_" for stem in stems if isinstance(stem, str))
        with self._explained():
            self._read = self._reader()
            self._relation = self._read(_connection())
            self._columns: dict[str, str] = {}  # the SQL for each
            for name, expression in self._entries():
                if self._columns.setdefault(name, expression) != expression:
                    raise InputError(f"Two columns of {path} are read as '{name}'. Rename one.")
        self._fields: dict[str, list[str]] = {}
        self.has_steps = "step" in self._columns
        self._check_header()

    @property
    def rows(self) -> int:
        if self._format == "parquet":
            return self._first("count(*)")
        with self._path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES)
        return self._path.stat().st_size * sample.count(b"\n") // len(sample)

    def spaces(self) -> Spaces:
        """As far as the columns' names tell."""
        return Spaces(
            space_of_columns(list(self._columns), self._settings.observation),
            space_of_columns(list(self._columns), self._settings.action),
        )

    def blocks(self, spaces: Spaces, masked: bool) -> Iterator[tuple[list[str], Arrays]]:
        fields = self._fields = self._find_fields(spaces, masked)
        leaves = (*spaces.observations, *spaces.actions)
        single = {leaf.name for leaf in leaves if leaf.dtype == np.float32}
        cells = {x: field in single for field, names in fields.items() for x in names}
        episode = f"nullif(trim({self._columns[self._settings.episode.lower()]}::VARCHAR), '')"
        done = 0
        with self._explained():
            query = self._relation.project(", ".join([episode, *self._as_numbers(cells)]))
            for batch in query.to_arrow_reader(max(_CELLS_AT_ONCE // len(cells), 1)):
                named, *rest = batch.columns
                columns = dict(zip(cells, (x.to_numpy(False) for x in rest), strict=True))
                block = {k: np.stack([columns[x] for x in names]).T for k, names in fields.items()}
                named = named.dictionary_encode()
                index = named.indices.fill_null(-1).to_numpy()
                unnamed = np.flatnonzero(index < 0)
                is_empty = np.isnan(np.hstack([x[unnamed] for x in block.values()])).all(axis=1)
                for row in unnamed[~is_empty][:1].tolist():
                    raise InputError(f"{self.cell(done + row, 'episode', 0)}; expected a name.")
                yield named.dictionary.to_pylist(), block | {"episode": index[:, None]}
                done += len(index)

    def cell(self, row: int, field: str, entry: int) -> str:
        name = self._fields.get(field, [self._settings.episode.lower()])[entry]
        # The relation may be busy handing over the block that holds it.
        cells = self._read(_connection()).project(f"{self._columns[name]}::VARCHAR")
        [(text,)] = cells.limit(1, row).fetchall()
        found = "is empty" if text is None else f"is {text[:40]!r}"
        if text is None and self._columns[name].startswith("if(len("):
            found += ", or in a list of another length"
        elif text and re.fullmatch(r"[-+\d.,\s]+", text):
            if self._has_decimal_commas:
                found += ", where other numbers have decimal commas" * ("." in text)
            elif re.fullmatch(_DECIMAL_COMMA, text) and not re.fullmatch(_THOUSANDS, text):
                found += ", but the first rows have no decimal commas"
            elif "," in text:
                found += ", whose comma could mark decimals or thousands"
        place = f"row {row + 1:,}" + " below the header" * (self._format == "csv")
        return f"In {self._path}, '{name}' of {place} {found}"

    def _reader(self) -> Callable[..., duckdb.DuckDBPyRelation]:
        """It has all that DuckDB would otherwise work out from the file again, for each query."""
        pattern = glob.escape(str(self._path))
        if not self._path.stat().st_size:
            raise InputError(f"{self._path} is empty.")
        if self._format == "parquet":
            return lambda database: database.read_parquet(pattern)
        if self._format == "json":
            types = self._json_types(pattern)
            return lambda database: database.read_json(
                pattern, columns=types, hive_partitioning=False
            )
        # Left to itself, DuckDB would skip any rows that it takes for a title or for comments.
        every_row = (
            "header = true, skip = 0, comment = '', null_padding = true, hive_partitioning = false"
        )
        query = f"SELECT Delimiter, Columns FROM sniff_csv(?, {every_row})"
        [(delimiter, columns)] = _connection().execute(query, [pattern]).fetchall()
        options = _CSV | {"sep": delimiter, "columns": {x["name"]: "VARCHAR" for x in columns}}
        self._has_semicolons, last = delimiter == ";", columns[-1]["name"]
        # The header comes again after an empty first line, and where files were put end to end.
        is_data = f"trim({_quoted(last)}) IS DISTINCT FROM {duckdb.ConstantExpression(last)}"
        return lambda database, **more: database.read_csv(pattern, **options, **more).filter(
            is_data
        )

    def _json_types(self, pattern: str) -> dict[str, str]:
        """Those of the first rows, widened for what later ones may hold. All rows give keys."""
        query = "SELECT DISTINCT unnest(json_keys(json)) FROM read_json_objects(?)"
        types = {key: "VARCHAR" for (key,) in _connection().execute(query, [pattern]).fetchall()}
        if not types:
            raise InputError(f"{self._path} has no line that is a JSON object with keys.")
        first = _connection().read_json(
            pattern, map_inference_threshold=-1, hive_partitioning=False
        )
        for key, kind in zip(first.columns, first.types, strict=True):
            if key in types and key.strip().lower() != self._settings.episode.lower():
                types[key] = re.sub(r"^(U?BIG|HUGE)INT", "DOUBLE", str(kind))
        return dict(sorted(types.items()))

    def _entries(self) -> Iterator[tuple[str, str]]:
        """A column of lists stands for a numbered column for each of their entries."""
        for name, kind in zip(self._relation.columns, self._relation.types, strict=True):
            key, column = name.strip().lower(), _quoted(name)
            if key.startswith(self._stems):  # as in a tensor's name
                key = re.sub(r"[^a-z0-9_]", "_", key)
            if kind.id not in ("list", "array"):
                yield key, column
                continue
            for _ in range(str(kind).count("[") - 1):
                column = f"flatten({column})"
            size = min(self._first(f"any_value(len({column}))") or 0, MOST_COLUMNS + 1)
            for index, entry in enumerate(entry_names(key, (size,))):
                yield entry, f"if(len({column}) = {size}, {column}[{index + 1}], NULL)"

    def _check_header(self) -> None:
        episode, names = self._settings.episode.lower(), list(self._columns)
        if episode in names:
            return
        if len(names) == 1 and episode in re.split(_DELIMITER, names[0]):
            raise InputError(
                f"The rows of {self._path} have more cells than its header. If its numbers have "
                "decimal commas, separate the cells with semicolons."
            )
        top = []
        if self._format == "csv":
            with self._explained():
                top = (
                    self._read(_connection(), null_padding=True, parallel=False)
                    .limit(20)
                    .fetchall()
                )
        for row, cells in enumerate(top):
            if any(episode in re.split(_DELIMITER, str(x).strip().lower()) for x in cells):
                raise InputError(
                    f"The header of {self._path} seems to be in row {row + 2}, below the title "
                    f"'{self._relation.columns[0]}'. Delete what is above the header."
                )
        raise self._missing(episode, "episode")

    def _find_fields(self, spaces: Spaces, masked: bool) -> dict[str, list[str]]:
        settings, columns = self._settings, self._columns
        fields = self._leaf_columns("observation", spaces.observations, settings.observation)
        fields |= self._leaf_columns("action", spaces.actions, settings.action)
        fields["reward"] = [settings.reward.lower()]
        fields |= {name: [name] for name in ("step", "terminated", "truncated") if name in columns}
        if masked and (found := sum(bool(re.fullmatch(rf"{MASK}_\d+", x)) for x in columns)):
            fields[MASK] = entry_names(MASK, (sum(spaces.mask_parts) or found,))
        if (count := sum(map(len, fields.values()))) > MOST_COLUMNS:
            raise InputError(
                f"A step has {count:,} numbers, and a table's limit is {MOST_COLUMNS:,}. Use a "
                "Minari dataset."
            )
        used = {name for names in fields.values() for name in names}
        for field, names in fields.items():
            for name in names:
                if name not in columns:
                    raise self._missing(name, field.partition("_")[0] if field != MASK else "")
            # DuckDB numbers a repeated name, so that is how a second column of it shows.
            last = re.sub(r"(?<=_)\d+$", lambda found: str(int(found[0]) + 1), names[-1])
            for extra in {last, *(f"{name}_1" for name in names)} & columns.keys() - used:
                if names != getattr(settings, field.partition("_")[0], None):
                    raise InputError(
                        f"{self._path} has a column too many for '{field}': '{extra}', or a "
                        "repeat of the name before that number. Remove or rename it."
                    )
        for name in columns:
            if name.startswith(self._stems) and name not in used and not name.startswith(MASK):
                log.warning(f"The column '{name}' of {self._path} is not in the spaces: ignored.")
        return fields

    def _leaf_columns(
        self, role: str, leaves: Sequence[Leaf], stem: str | list[str]
    ) -> dict[str, list[str]]:
        if isinstance(stem, list):
            if len(stem) != (size := sum(leaf.size for leaf in leaves)):
                raise InputError(f"data.{role} names {len(stem)} columns; the {role} has {size}.")
            names = map(str.lower, stem)
            return {leaf.name: [next(names) for _ in range(leaf.size)] for leaf in leaves}
        found = {}
        for leaf in leaves:
            name = stem.lower() + leaf.name.removeprefix(role)
            forms = [x for x in (name, f"{name}_0") if x in self._columns and leaf.size == 1]
            found[leaf.name] = forms[:1] or entry_names(name, leaf.shape)
        return found

    def _as_numbers(self, is_single: dict[str, bool]) -> Iterator[str]:
        """SQL for each column's number. A flag's is 0 or 1, and other text is infinite."""
        kinds = self._relation.project(", ".join(map(self._columns.__getitem__, is_single))).types
        texts = [x for x, kind in zip(is_single, kinds, strict=True) if kind.id not in _NUMBERS]
        if texts:
            self._look_at_numbers(texts)
        for name, single in is_single.items():
            number = self._parsed(self._columns[name]) if name in texts else self._columns[name]
            yield f"try_cast({number} AS {'FLOAT' if single else 'DOUBLE'})"

    def _parsed(self, x: str) -> str:
        text = f"trim({x}::VARCHAR)"
        x = f"translate({text}, ',.', '.?')" if self._has_decimal_commas else x
        other = f"if(lower({text}) NOT IN ('', 'na', 'null'), 'inf'::DOUBLE, NULL)"
        return f"coalesce(try_cast({x} AS DOUBLE), try_cast({text} AS BOOLEAN)::DOUBLE, {other})"

    def _look_at_numbers(self, names: list[str]) -> None:
        texts = ", ".join(f"trim({self._columns[name]}::VARCHAR)" for name in names)
        sample = self._relation.limit(_SAMPLE_CELLS // len(names)).project(f"unnest([{texts}]) x")
        [(commas, is_grouped)] = sample.aggregate(
            f"bool_or(x ~ '{_DECIMAL_COMMA}' AND x !~ '{_THOUSANDS}') FILTER (contains(x, ',')), "
            f"bool_and(replace(x, '.', ',') ~ '{_THOUSANDS}') FILTER (contains(x, '.'))"
        ).fetchall()
        self._has_decimal_commas = bool(commas)
        if is_grouped and self._has_semicolons and not commas:
            log.warning(
                f"The dots in {self._path} could mark thousands. They are read as decimals."
            )

    def _first(self, expression: str) -> Any:
        return self._relation.project(expression).limit(1).fetchall()[0][0]

    def _missing(self, name: str, key: str) -> InputError:
        advice = f" To name other columns, set data.{key}." if key else ""
        columns = ", ".join(list(self._columns)[:12]) + ", ..." * (len(self._columns) > 12)
        return InputError(f"{self._path} has no column '{name}'. It has {columns}.{advice}")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            # What follows is advice on DuckDB's own options.
            cause = re.split("Possible (?:Solution|fixes)|The search space|Try set", str(error))[0]
            advice = " Save it as UTF-8, with every cell of each row." * (self._format == "csv")
            raise InputError(
                f"Cannot read {self._path}: {' '.join(cause.split())[:400].rstrip('.')}.{advice}"
            ) from error


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def write_table(path: Path, episodes: Sequence[Episode]) -> None:
    """It holds numbers and names that tfrl chose, so no cell can be a spreadsheet's formula."""
    rows = pa.concat_tables(_rows_of(index, episode) for index, episode in enumerate(episodes))
    delimiter = ", DELIMITER '\t'" * (".tsv" in path.name.lower())
    database = _connection().register("steps", rows)
    try:
        database.execute(f"COPY steps TO ? (FORMAT {table_format(path)}{delimiter})", [str(path)])
    except duckdb.IOException as error:
        raise RunError(f"Cannot write the table: {error}") from error


def _rows_of(index: int, episode: Episode) -> pa.Table:
    """The last row holds only the final observation."""
    steps = np.arange(len(episode.rewards) + 1)
    is_last = steps[1:] == steps[-1]
    fields = {"episode": np.full(len(steps), index), "step": steps}
    fields |= {name: values for name, values in episode.inputs.items() if name != MASK}
    fields |= episode.actions | {"reward": episode.rewards}
    fields["terminated"] = is_last & episode.terminated
    fields["truncated"] = is_last & (not episode.terminated)
    fields |= {MASK: episode.inputs[MASK]} if MASK in episode.inputs else {}
    columns = {}
    for field, values in fields.items():
        plain = {"?": np.uint8, "e": np.float32}.get(values.dtype.char, values.dtype)
        entries = np.resize(values.astype(plain), (len(steps), values[0].size)).T
        for name, entry in zip(entry_names(field, values.shape[1:]), entries, strict=True):
            columns[name] = pa.array(entry, mask=steps >= len(values))
    return pa.table(columns)
