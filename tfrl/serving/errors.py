"""Why a request gets no answer, in terms that REST and gRPC share."""

import enum
from collections.abc import Iterable

from tfrl.errors import nearest

_LONGEST_ECHO = 80


class Reason(enum.Enum):
    """An HTTP status and the name of a gRPC code."""

    INVALID = 400, "INVALID_ARGUMENT"
    UNKNOWN_SIGNATURE = 400, "FAILED_PRECONDITION"
    NOT_FOUND = 404, "NOT_FOUND"
    UNKNOWN_LABEL = 404, "INVALID_ARGUMENT"
    TOO_SLOW = 408, "DEADLINE_EXCEEDED"
    TOO_LARGE = 413, "RESOURCE_EXHAUSTED"
    MODEL_FAILED = 500, "INTERNAL"
    UNAVAILABLE = 503, "UNAVAILABLE"

    def __init__(self, http_status: int, grpc_code: str) -> None:
        self.http_status = http_status
        self.grpc_code = grpc_code


class RequestError(Exception):
    """An error that ends one request. Its message goes to the client."""

    def __init__(self, message: str, reason: Reason = Reason.INVALID) -> None:
        super().__init__(message)
        self.reason = reason


def unknown(
    kind: str, name: str, valid: Iterable[str], reason: Reason = Reason.INVALID
) -> RequestError:
    # The client chose this name, so it may be megabytes long.
    name = name[:_LONGEST_ECHO]
    return RequestError(f"There is no {kind} named {name!r}. {nearest(name, valid)}", reason)


def overloaded(waiting: int, limit: int, unit: str) -> RequestError:
    return RequestError(
        f"The server is overloaded: {waiting} {unit} are waiting, and the limit is {limit}. "
        "Try again shortly.",
        Reason.UNAVAILABLE,
    )
