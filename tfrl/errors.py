"""The errors that tfrl raises on purpose, and help in wording them."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """A config, env, path or argument is wrong. The command line exits with status 2."""


class RunError(RuntimeError):
    """Work that had started could not continue. The command line exits with status 1."""


class EnvCrash(RunError):
    """The env's own code raised. The original is the `__cause__`."""

    @classmethod
    def of(cls, env: str, error: BaseException) -> "EnvCrash":
        return cls(f"{env} raised {type(error).__name__}: {error}")


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name closest to a wrong one."""
    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.6)
    if close:
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    if len(by_lower_case) <= 12:
        return f"Choose from: {', '.join(by_lower_case.values())}."
    closest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    return f"The nearest is '{by_lower_case[closest[0]]}'."


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(
        f"{purpose} needs the '{extra}' extra. In a clone of tfrl, run: pip install '.[{extra}]'"
    )


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that an optional extra installs, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(extra, purpose) from error
