"""The models in service, which follow their folders and any config file."""

import logging
from collections.abc import Mapping
from pathlib import Path

from tfrl.errors import InputError
from tfrl.serving.config import Entry, read_config
from tfrl.serving.errors import Reason, unknown
from tfrl.serving.models import Model

log = logging.getLogger("tfrl")


class Catalogue:
    """A config comes into force whole, once all that it names has loaded, or not at all."""

    def __init__(self, entries: Mapping[str, Entry], config: Path | None = None) -> None:
        self._config, self.config_error = config, ""
        self.models: Mapping[str, Model] = {}
        self._upcoming: Mapping[str, Model] = {}  # kept, so as not to load them at each try
        self._switch_to(entries)
        if not any(model.versions for model in self.models.values()):
            places = ", ".join(f"'{entry.folder}'" for entry in entries.values())
            raise InputError(f"No version in {places} could be loaded. Export the model again.")

    def find(self, name: str) -> Model:
        """A client's name is only ever a key here, never part of a path."""
        if not (model := self.models.get(name)):
            raise unknown("model", name, self.models, Reason.NOT_FOUND)
        return model

    def refresh(self) -> None:
        for model in self.models.values():
            model.refresh()
        if self._config is None:
            return
        try:
            entries = read_config(self._config)
            if entries != {name: model.entry for name, model in self.models.items()}:
                self._switch_to(entries)
                log.info(f"The new {self._config} is in force.")
            self.config_error, self._upcoming = "", {}
        except Exception as error:  # no path in it, however odd, may stop the server
            problem = str(error) if isinstance(error, InputError) else f"{self._config}: {error}."
            if problem != self.config_error:
                log.warning(f"{problem} The config before it stays in force.")
            self.config_error = problem

    def _switch_to(self, entries: Mapping[str, Entry]) -> None:
        tried = self._upcoming
        self._upcoming = {
            name: Model(name, entry, self.models.get(name), tried.get(name))
            for name, entry in entries.items()
        }
        for model in self._upcoming.values():
            model.refresh()
            if self._config and (lack := model.lack()):
                raise InputError(f"{self._config} cannot be served. {lack}")
        self.models, self._upcoming = self._upcoming, {}
