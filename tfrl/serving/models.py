"""A named model, which follows the newest version in its folder that loads."""

import gc
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from tfrl.serving.errors import Reason, RequestError, unknown
from tfrl.serving.folders import Fingerprint, find_versions, fingerprint
from tfrl.serving.versions import Version, describe, load_version

log = logging.getLogger("tfrl")


class Failure(NamedTuple):
    files: Fingerprint
    message: str


class Model:
    """One thread calls `refresh` while another serves, so shared values are replaced whole."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        self.current: Version | None = None
        self.failures: Mapping[int, Failure] = {}
        self._current_files: Fingerprint | None = None
        self._is_stranded = False

    def version(self, number: int | None = None) -> Version:
        """The version in service, which must be `number` if that is given."""
        current = self.current
        if current is None:
            raise RequestError(
                f"No version of model '{self.name}' has loaded. Its status says why.",
                Reason.UNAVAILABLE,
            )
        if number not in (None, current.number):
            raise RequestError(
                f"Version {number} of model '{self.name}' is not in service. "
                f"Ask for version {current.number}, or leave the version out.",
                Reason.NOT_FOUND,
            )
        return current

    def status(self, number: int | None = None) -> GetModelStatusResponse:
        """The version in service, then any newer ones that are broken."""
        reply = GetModelStatusResponse()
        current, failures = self.current, self.failures
        if number is not None and number not in failures:
            current = self.version(number)
        if current is not None and number in (None, current.number):
            reply.model_version_status.add(version=current.number, state="AVAILABLE", status={})
        for failed, failure in failures.items():
            if number in (None, failed):
                error = {"error_code": "UNKNOWN", "error_message": failure.message}
                reply.model_version_status.add(version=failed, state="END", status=error)
        return reply

    def refresh(self) -> None:
        """Switch to the newest version that loads. A broken one is retried once it changes."""
        failures = {}
        found = False
        for number, path in find_versions(self.folder).items():
            files = fingerprint(path)
            failure = self.failures.get(number)
            if failure is None or failure.files != files:
                failure = None if files == self._current_files else self._load(number, path, files)
            if failure is None:
                found = True
                break
            failures[number] = failure
        self.failures = failures

        if self.current is not None and not found and not self._is_stranded:
            log.warning(
                "%s holds no version that loads. Version %d of '%s' keeps serving from memory.",
                self.folder,
                self.current.number,
                self.name,
            )
        self._is_stranded = not found

    def _load(self, number: int, path: Path, files: Fingerprint) -> Failure | None:
        try:
            self.current = load_version(number, path)
        except Exception as error:  # Damaged files fail in many ways, and none may stop the server.
            failure = Failure(files, describe(error))
            log.warning("Version %d of '%s' is broken: %s", number, self.name, failure.message)
            return failure
        finally:
            # Graphs are full of reference cycles, and a busy server seldom collects old objects.
            gc.collect()
        self._current_files = files
        log.info("Loaded version %d of '%s' from %s", number, self.name, path)
        return None


def find_model(models: Mapping[str, Model], name: str) -> Model:
    """A client's name is only ever a key in this mapping, never part of a path."""
    if name not in models:
        raise unknown("model", name, models, Reason.NOT_FOUND)
    return models[name]
