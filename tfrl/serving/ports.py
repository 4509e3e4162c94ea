"""Claiming ports, and writing their addresses."""

import errno
import ipaddress
import socket

from tfrl.errors import InputError


def listen(host: str, port: int, option: str) -> socket.socket:
    """A listening socket. `option` is the command-line option that chose the port."""
    if not 0 <= port <= 65535:
        raise InputError(f"{option} is {port}. Expected 1 to 65535, or 0 for any free port.")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # IPv4 first, where a name such as localhost stands for both kinds.
        family, *_, where = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return socket.create_server(where, family=family)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None)
        if code in (errno.EADDRINUSE, errno.EACCES):
            state = "already in use" if code == errno.EADDRINUSE else "closed to this user"
            raise InputError(
                f"Port {port} on {host} is {state}. "
                f"Choose another with {option}, or 0 for any free port."
            ) from error
        raise InputError(
            f"Cannot listen on {host!r}: {error}. Give --host an address of this machine, "
            "such as 127.0.0.1."
        ) from error


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address(listener: socket.socket) -> str:
    """`host:port`, as URLs and gRPC write it."""
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if listener.family == socket.AF_INET6 else f"{host}:{port}"
