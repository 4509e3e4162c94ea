"""A named model, which follows the versions in its folder that its entry asks for."""

import gc
import logging
from collections.abc import Mapping
from pathlib import Path

from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from tfrl.serving.config import Entry
from tfrl.serving.errors import Reason, RequestError, unknown
from tfrl.serving.folders import Fingerprint, find_versions, fingerprint
from tfrl.serving.versions import Version, describe, load_version

log = logging.getLogger("tfrl")

Choice = int | str | None  # a version's number, a label, or the newest


class Model:
    """One thread calls `refresh` while another serves, so shared values are replaced whole.

    It takes over what was loaded for the `live` model of its name, and for one that was `tried`.
    """

    def __init__(
        self, name: str, entry: Entry, live: "Model | None" = None, tried: "Model | None" = None
    ) -> None:
        self.name, self.entry = name, entry
        self.versions: Mapping[int, Version] = {}  # in service, the highest first
        self._failures: Mapping[int, str] = {}
        self._tried: Mapping[tuple[int, Fingerprint], Version | str] = {
            key: outcome
            for other in (tried, live)
            if other
            for key, outcome in other._tried.items()
        }
        if live and live.entry.folder == entry.folder:
            wanted = (x for x in live._stranded if entry.latest or x in entry.pinned)
            self.versions = {number: live.versions[number] for number in wanted}
        self._stranded: set[int] = set(self.versions)  # in service, though no longer on disk

    def version(self, choice: Choice = None) -> Version:
        versions, labels = self.versions, self.entry.labels
        if not versions:
            raise RequestError(
                f"No version of model '{self.name}' has loaded. Its status says why.",
                Reason.UNAVAILABLE,
            )
        if choice is None:
            return next(iter(versions.values()))
        if isinstance(choice, str):
            if not labels:
                raise RequestError(f"Model '{self.name}' has no labels.", Reason.UNKNOWN_LABEL)
            if choice not in labels:
                raise unknown("label", choice, labels, Reason.UNKNOWN_LABEL)
            choice = labels[choice]
        if choice not in versions:
            raise RequestError(
                f"Version {choice} of model '{self.name}' is not in service. "
                f"Ask for version {' or '.join(map(str, versions))}, or leave the version out.",
                Reason.NOT_FOUND,
            )
        return versions[choice]

    def status(self, choice: Choice = None) -> GetModelStatusResponse:
        """The versions in service, then any that would be but are broken."""
        reply = GetModelStatusResponse()
        if choice is not None and choice not in self._failures:
            choice = self.version(choice).number
        for number in self.versions:
            if choice in (None, number):
                reply.model_version_status.add(version=number, state="AVAILABLE", status={})
        for number, message in self._failures.items():
            if choice in (None, number):
                error = {"error_code": "UNKNOWN", "error_message": message}
                reply.model_version_status.add(version=number, state="END", status=error)
        return reply

    def lack(self) -> str | None:
        """What it lacks of its entry, if anything."""
        folder = self.entry.folder
        for number in sorted(self.entry.pinned - self.versions.keys()):
            state = "is broken" if number in self._failures else f"is not in {folder}"
            return f"Version {number} of '{self.name}' {state}."
        return None if self.versions else f"{folder} holds no version of '{self.name}' that loads."

    def refresh(self) -> None:
        """A broken version is retried once it changes."""
        entry, tried = self.entry, {}
        versions, failures = dict[int, Version](), dict[int, str]()
        for number, path in find_versions(entry.folder).items():
            if len(versions) < entry.latest or number in entry.pinned:
                key = number, fingerprint(path)
                outcome = tried[key] = self._tried.get(key) or self._load(number, path)
                if isinstance(outcome, str):
                    failures[number] = outcome
                else:
                    versions[number] = outcome
        needed = entry.pinned - versions.keys() if versions else self.versions.keys()
        stranded = {number: x for number, x in self.versions.items() if number in needed}
        for number in stranded.keys() - self._stranded:
            log.warning(
                f"Version {number} of '{self.name}' no longer loads from {entry.folder}, and keeps "
                "serving from memory."
            )
        self.versions = dict(sorted((versions | stranded).items(), reverse=True))
        self._failures, self._tried, self._stranded = failures, tried, set(stranded)

    def _load(self, number: int, path: Path) -> Version | str:
        try:
            version = load_version(self.name, number, path)
        except Exception as error:  # Damaged files fail in many ways, and none may stop the server.
            log.warning(f"Version {number} of '{self.name}' is broken: {describe(error)}")
            return describe(error)
        finally:
            # Graphs are full of reference cycles, and a busy server seldom collects old objects.
            gc.collect()
        log.info(f"Loaded version {number} of '{self.name}' from {path}")
        return version
