"""Turning a failure in a user's algorithm or layer into one message that names it."""

import contextlib
import re
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path

from tfrl.errors import InputError

_LONGEST_REASON = 400
_NOT_THEIRS = (*map(sysconfig.get_path, ("stdlib", "purelib")), f"{Path(__file__).parent}/", "<")


def is_built_in(thing: object) -> bool:
    """For checks that cost time, and that only a user's class needs."""
    return type(thing).__module__.startswith("tfrl.")


@contextlib.contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """For code that runs before training: as it is built, or as it is traced."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        plain = re.sub(r"\x1b\[\d+m", "", str(error))
        reason = " ".join(plain.split())[:_LONGEST_REASON]
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_THEIRS)]
        place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
        raise InputError(f"{culprit} raised {type(error).__name__}{place}: {reason}") from error
