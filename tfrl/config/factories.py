"""How a config names a user's wrapper or layer: `path`, or `path: {argument: value}`."""

from typing import Any

from tfrl import imports

Factory = str | dict[str, dict[str, Any]]


def is_factory(value: Any) -> bool:
    if isinstance(value, dict) and len(value) == 1:
        [(path, arguments)] = value.items()
        return is_factory(path) and isinstance(arguments, dict) and not is_factory(arguments)
    return isinstance(value, str) and ":" in value


def is_by_key(encoder: Any) -> bool:
    """Whether `network.encoder` is a map by observation key, and not one encoder."""
    return isinstance(encoder, dict) and not is_factory(encoder)


def path_and_arguments(factory: Any) -> tuple[str, dict[str, Any]]:
    return next(iter(factory.items())) if isinstance(factory, dict) else (factory, {})


def absolute(factory: Any) -> Factory:
    """The same, found from any working directory."""
    path, arguments = path_and_arguments(factory)
    path = imports.absolute(path)
    return {path: arguments} if isinstance(factory, dict) else path
