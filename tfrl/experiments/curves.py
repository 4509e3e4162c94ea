"""Learning curves, read from TensorBoard logs and drawn with a band over seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tfrl.errors import import_extra
from tfrl.runs.files import check_destination
from tfrl.runs.folder import RunFolder
from tfrl.runtime import for_tensorflow, start_tensorflow

_FORMATS = (".png", ".svg", ".pdf")


def check_plot_path(path: Path) -> None:
    import_extra("matplotlib", "plots", "--plot")
    check_destination(path, "a plot", _FORMATS)


def read_curve(folder: RunFolder, tag: str = "episode/return") -> tuple[list[int], list[float]]:
    start_tensorflow()
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    with for_tensorflow(folder.tensorboard) as name:
        points = [
            (event.step, value.simple_value)
            for path in sorted(Path(name).glob("events.*.tfrl.*"), key=lambda path: path.suffix)
            for event in LegacyEventFileLoader(str(path)).Load()
            for value in event.summary.value
            if value.tag == tag
        ]
    return [step for step, _ in points], [value for _, value in points]


def plot(groups: Mapping[str, Sequence[RunFolder]], path: Path) -> None:
    """One panel for each env. A line is the mean over seeds, and its band their whole range."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    env_of = {name: runs[0].read_config().env.id for name, runs in groups.items()}
    envs = list(dict.fromkeys(env_of.values()))
    columns = min(len(envs), 3)
    rows = -(-len(envs) // columns)
    figure = Figure((max(4.2 * columns, 6.5), 3.6 * rows), layout="constrained")
    panels = {env: figure.add_subplot(rows, columns, n + 1) for n, env in enumerate(envs)}
    for name, runs in groups.items():
        curves = [curve for curve in map(read_curve, runs) if curve[0]]
        if not curves:
            continue
        grid = np.linspace(min(x[0] for x, _ in curves), min(x[-1] for x, _ in curves), 200)
        returns = np.array([np.interp(grid, *curve) for curve in curves])
        label = f"{name.removeprefix(env_of[name]).strip()} (n={len(curves)})"
        panel = panels[env_of[name]]
        [line] = panel.plot(grid, returns.mean(axis=0), label=_literal(label))
        panel.fill_between(
            grid, returns.min(0), returns.max(0), color=line.get_color(), alpha=0.2, lw=0
        )
        panel.legend(frameon=False, fontsize="small")
    for env, panel in panels.items():
        panel.set(title=_literal(env), xlabel="env steps", ylabel="training return")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    figure.savefig(path, dpi=110)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # or Matplotlib reads it as mathematics
