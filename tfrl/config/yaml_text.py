"""YAML as people write it, read with the line of every key and within fixed limits."""

import math
import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml

from tfrl.errors import InputError

MAX_BYTES = 2**20
MAX_VALUES = 200_000
MAX_DEPTH = 32

KeyPath = tuple[str | int, ...]

_TAG = "tag:yaml.org,2002:"
_DIGITS = r"\d+(?:_\d+)*"
# YAML 1.1 reads 1e-4 as text, 010 as eight and 1:30 as ninety. These rules hold no surprises.
_SCALARS = {
    "null": r"~|null|",
    "bool": r"true|false|yes|no|on|off",
    "int": rf"[-+]?{_DIGITS}",
    "float": rf"[-+]?(?:(?:{_DIGITS}\.?\d*|\.\d+)(?:e[-+]?\d+)?|\.inf|\.nan)",
    "merge": r"<<",
}
_RESOLVERS = {
    None: [(_TAG + tag, re.compile(rf"(?:{rule})\Z", re.I)) for tag, rule in _SCALARS.items()]
}
_INSIDE_TEXT = re.compile(r"(?<=\S)\xa0(?![ \xa0]*(?:[\r\n\0,\]}]|#\s))")


class Document(NamedTuple):
    value: Any
    lines: dict[KeyPath, int]


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = _RESOLVERS  # type: ignore[misc]
    depth, is_in_value = 0, False

    def peek(self, index: int = 0) -> str:
        """No-break spaces come with text pasted from the web. They lay out a file as spaces do, and
        since the scanner copies text without this method, they stay as they are inside values.
        """
        place = self.pointer + index
        if (character := self.buffer[place]) != "\xa0":
            return character
        return character if self.is_in_value and _INSIDE_TEXT.match(self.buffer, place) else " "

    def scan_plain(self) -> Any:
        self.is_in_value = self.flow_level not in self.possible_simple_keys
        token = super().scan_plain()
        self.is_in_value = False
        return token

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.YAMLError(f"values are nested more than {MAX_DEPTH} deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def fetch_flow_collection_start(self, token_class: Any) -> None:
        # The scanner runs ahead of the composer, and slows with each open bracket.
        if self.flow_level > MAX_DEPTH:
            raise yaml.YAMLError(f"values are nested more than {MAX_DEPTH} deep")
        super().fetch_flow_collection_start(token_class)


class _Dumper(yaml.SafeDumper):
    """Quotes any text that either these rules or YAML 1.1 would read as something else."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = (  # type: ignore[misc]
        yaml.SafeDumper.yaml_implicit_resolvers | _RESOLVERS
    )

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar(_TAG + "str", str(text), None if text.isprintable() else '"')

    def represent_items(self, items: list[Any]) -> yaml.Node:
        is_short = all(isinstance(item, int | float) for item in items)
        return self.represent_sequence(_TAG + "seq", items, flow_style=is_short)


_Loader.add_constructor(_TAG + "int", lambda _, node: int(node.value))
_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)


def read_file(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return parse(data, str(path))


def parse(text: str | bytes, source: str) -> Document:
    """Parse one YAML document. `source` names it in errors."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than a config may be ({MAX_BYTES >> 20} MB).")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return Document(None, {})
        lines = _key_lines(root, source)
        return Document(loader.construct_document(root), lines)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        has_tab = "'\\t'" in str(error.problem)
        problem = "YAML takes no tabs; use spaces" if has_tab else error.problem
        raise InputError(f"{source}{line}: {problem}.") from error
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{source} is not UTF-8 text ({error.reason}, at position {error.position}). "
            "Save it as UTF-8."
        ) from error
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: {str(error).splitlines()[0]}.") from error
    except (KeyError, AttributeError) as error:
        raise InputError(f"{source}: a value does not fit its !! tag. Remove the tag.") from error


def dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)


def _key_lines(root: yaml.Node, source: str) -> dict[KeyPath, int]:
    """Walk the document as its aliases expand it, refusing repeats and anything too large."""
    lines: dict[KeyPath, int] = {}
    pending: list[tuple[KeyPath, yaml.Node]] = [((), root)]
    while pending:
        path, node = pending.pop()
        if len(lines) > MAX_VALUES or len(path) > MAX_DEPTH:
            raise InputError(
                f"{source} expands to more than a config may hold "
                f"({MAX_VALUES:,} values, {MAX_DEPTH} deep)."
            )
        children: list[tuple[str | int, yaml.Node, yaml.Node]] = []
        if isinstance(node, yaml.MappingNode):
            if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
                raise InputError(f"{source}, line {node.start_mark.line + 1}: a key must be text.")
            children = [(key.value, key, value) for key, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            children = [(index, item, item) for index, item in enumerate(node.value)]
        for name, start, child in children:
            child_path, line = (*path, name), start.start_mark.line + 1
            if child_path in lines:
                raise InputError(
                    f"{source}, line {line}: '{'.'.join(map(str, child_path))}' is already set "
                    f"on line {lines[child_path]}. Keep one of the two."
                )
            lines[child_path] = line
            pending.append((child_path, child))
    return lines
