"""The program of a worker process, which steps some envs and never imports TensorFlow."""

import os
import pickle
import select
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from tfrl.errors import EnvCrash, InputError, RunError
from tfrl.seeds import seed_global_generators
from tfrl.streams import forgive_standard_error

# How a reply begins: with a result, with a value that stops the run, or with a crash of the env.
DONE, REFUSED, CRASHED = range(3)

_MOST_AWAKE_SECONDS = 3e-3


def send(connection: Connection, message: Any) -> None:
    """None is sent as an empty message. It asks for a step, or says that one is done."""
    connection.send_bytes(b"" if message is None else pickle.dumps(message))


def receive(connection: Connection) -> Any:
    message = connection.recv_bytes()
    return pickle.loads(message) if message else None


def serve(connection: Connection) -> None:
    """Build what holds the envs, then call its methods as the parent asks, until it hangs up."""
    envs = None
    try:
        sys.path[:] = connection.recv()
        build, seed = pickle.loads(connection.recv())
        seed_global_generators(seed)
        envs = build()
        connection.send((DONE, None))
        while True:
            method, arguments = receive(connection) or ("step", ())
            started = time.thread_time()
            result = getattr(envs, method)(*arguments)
            send(connection, None if result is None else (DONE, result))
            _stay_awake(connection, min(time.thread_time() - started, _MOST_AWAKE_SECONDS))
    except (EOFError, ConnectionError):
        pass
    except EnvCrash as crash:
        own_traceback = "".join(traceback.format_exception(crash.__cause__))
        connection.send((CRASHED, f"{crash}\n{own_traceback.rstrip()}"))
    except (InputError, RunError) as error:
        connection.send((REFUSED, str(error)))
    except Exception:
        connection.send((CRASHED, f"A worker failed:\n{traceback.format_exc().rstrip()}"))
    finally:
        if envs is not None:
            envs.close()


def _stay_awake(connection: Connection, seconds: float) -> None:
    """Until the next request, but giving way to any other work. A core that has gone idle can take
    longer to wake than the policy takes to act, above all in a virtual machine.
    """
    requests, deadline = select.poll(), time.perf_counter() + seconds
    requests.register(connection, select.POLLIN)
    while not requests.poll(0) and time.perf_counter() < deadline:
        os.sched_yield()


def _exit_when_orphaned(parent: int) -> None:
    """An env that hangs never reads the closed connection of a parent that was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    time.sleep(2)  # a healthy env uses this time to close
    os.killpg(0, signal.SIGKILL)  # with whatever the env started


if __name__ == "__main__":
    # A scheduler signals every process of a job, and the trainer needs this one to save its state.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    threading.Thread(target=_exit_when_orphaned, args=(int(sys.argv[2]),), daemon=True).start()
    forgive_standard_error()
    sys.stdout = sys.stderr
    serve(Connection(int(sys.argv[1])))
