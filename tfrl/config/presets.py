"""The tuned configs that ship with tfrl, named `<env>-<algorithm>`."""

from pathlib import Path

from tfrl.config import yaml_text

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the presets inside the package, and a checkout beside it.
_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}


def preset_for(env_id: str, algorithm: str) -> str | None:
    """The preset that trains this algorithm on this env as it is, if there is one."""
    for name, path in presets().items():
        if name.endswith(f"-{algorithm.lower()}"):
            env = yaml_text.read_file(path).value["env"]
            altered = env.get("wrappers") or env.get("kwargs")
            if env["id"] == env_id and not altered:
                return name
    return None
