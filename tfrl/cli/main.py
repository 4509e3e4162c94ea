"""The `tfrl` command: running a subcommand, and turning what happens into an exit status."""

import atexit
import gc
import signal
import sys
import traceback
from typing import Any

from tfrl import runtime
from tfrl.cli.commands import app
from tfrl.console import console, show_messages
from tfrl.errors import EnvCrash, InputError, RunError
from tfrl.streams import forgive_standard_error


class _Terminated(BaseException):
    """SIGTERM. It is no `SystemExit`, which could be taken for that of a user's env."""


def main() -> None:
    # Taken out here so that it works before or after the subcommand.
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    debug = len(arguments) < len(sys.argv[1:])
    runtime.is_command_line = True
    runtime.ask_for_quiet()
    forgive_standard_error()
    show_messages()
    atexit.register(gc.freeze)  # or Python ends by taking TensorFlow apart, object by object
    signal.signal(signal.SIGTERM, _raise_terminated)
    try:
        app(arguments, prog_name="tfrl")
    except _Terminated:
        sys.exit(128 + signal.SIGTERM)
    except Exception as error:
        if debug:
            traceback.print_exc()
        elif isinstance(error, EnvCrash):
            traceback.print_exception(error.__cause__)
        if isinstance(error, InputError | RunError):
            console.print(f"Error: {error}")
        else:
            console.print(f"Error: {type(error).__name__}: {error}\nAdd --debug for the traceback.")
        sys.exit(2 if isinstance(error, InputError) else 1)


def _raise_terminated(number: int, frame: Any) -> None:
    raise _Terminated
