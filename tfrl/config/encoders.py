"""Reading `network.encoder`, which is one name or a map by observation key."""


def encoder_for(key: str, setting: str | dict[str, str]) -> str:
    """The name given for a leaf's dotted key, or for the nearest key above it, or `auto`."""
    if isinstance(setting, str):
        return setting
    above = [other for other in setting if key == other or key.startswith(f"{other}.")]
    return setting[max(above, key=len)] if above else "auto"
