"""The program of a worker process, which steps some envs and never imports TensorFlow."""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection

from tfrl.envs.local import LocalGroup
from tfrl.errors import EnvCrash, RunError
from tfrl.seeds import seed_global_generators

# How a reply begins: with a result, with a value that stops the run, or with a crash of the env.
DONE, REFUSED, CRASHED = range(3)


def serve(connection: Connection) -> None:
    """Make the envs, then call the group's methods as the parent asks, until it hangs up."""
    group = None
    try:
        sys.path[:] = connection.recv()
        factory, spec = pickle.loads(connection.recv())
        seed_global_generators(spec.seeds[0])
        group = LocalGroup.make(factory, spec)
        connection.send((DONE, None))
        while True:
            method, arguments = connection.recv()
            connection.send((DONE, getattr(group, method)(*arguments)))
    except (EOFError, ConnectionError):
        pass
    except EnvCrash as crash:
        own_traceback = "".join(traceback.format_exception(crash.__cause__))
        connection.send((CRASHED, f"{crash}\n{own_traceback.rstrip()}"))
    except RunError as error:
        connection.send((REFUSED, str(error)))
    except Exception:
        connection.send((CRASHED, f"A worker failed:\n{traceback.format_exc().rstrip()}"))
    finally:
        if group is not None:
            group.close()


def _exit_when_orphaned(parent: int) -> None:
    """An env that hangs never reads the closed connection of a parent that was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    time.sleep(2)  # a healthy env uses this time to close
    os._exit(1)


if __name__ == "__main__":
    # A scheduler signals every process of a job, and the trainer needs this one to save its state.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    threading.Thread(target=_exit_when_orphaned, args=(int(sys.argv[2]),), daemon=True).start()
    serve(Connection(int(sys.argv[1])))
