"""Which models and versions to serve: TensorFlow Serving's `ModelServerConfig`, in text format."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path

from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from tfrl.errors import InputError
from tfrl.serving.folders import RUN_EXPORTS, is_routable


@dataclasses.dataclass(frozen=True)
class Entry:
    """A folder of versions, of which the `latest` few and all that are `pinned` are served."""

    folder: Path
    latest: float = 1
    pinned: frozenset[int] = frozenset()
    labels: Mapping[str, int] = dataclasses.field(default_factory=dict)


def read_config(path: Path) -> dict[str, Entry]:
    try:
        config = text_format.Parse(path.read_text("utf-8-sig"), ModelServerConfig())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeError, text_format.ParseError) as error:
        raise InputError(f"{path} is no ModelServerConfig in UTF-8 text: {error}") from error
    entries = {}
    for model in config.model_config_list.config:
        if problem := "It is named twice" if model.name in entries else _problem(model):
            raise InputError(f"In {path}, model {model.name!r} is wrong. {problem}.")
        entries[model.name] = _entry(model, path.parent / model.base_path)
    if not entries:
        raise InputError(
            f"{path} names no model. Expected model_config_list {{ config {{ name: ... "
            "base_path: ... } }."
        )
    return entries


def _problem(model: ModelConfig) -> str | None:
    policy = model.model_version_policy
    for name in (model.name, *model.version_labels):
        if not is_routable(name):
            return f"A name or label is one part of a URL's path, which {name!r} cannot be"
    if not model.base_path:
        return "It has no base_path"
    if model.model_platform not in ("", "tensorflow"):
        return "The only model_platform is 'tensorflow'"
    if model.HasField("logging_config"):
        return "There is no logging_config here. Use --request-log"
    if policy.HasField("specific"):
        if not policy.specific.versions:
            return "Its specific policy names no version"
        for label, number in model.version_labels.items():
            if number not in policy.specific.versions:
                return f"The label {label!r} is on version {number}, which its policy leaves out"
    return None


def _entry(model: ModelConfig, base: Path) -> Entry:
    policy, labels = model.model_version_policy, dict(model.version_labels)
    counts = {"all": math.inf, "specific": 0}
    latest = counts.get(policy.WhichOneof("policy_choice"), policy.latest.num_versions or 1)
    folder = base / RUN_EXPORTS if (base / RUN_EXPORTS).is_dir() else base
    return Entry(folder, latest, frozenset([*policy.specific.versions, *labels.values()]), labels)
