"""Learning curves, read from TensorBoard logs and drawn with a band over seeds."""

import textwrap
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
    """A panel for each env, and another for its offline runs, which play only to be evaluated.

    A line is the mean over seeds, and its band their whole range.
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    configs = {name: runs[0].read_config() for name, runs in groups.items()}
    panel_of = {name: (x.env.id, x.algorithm.is_offline) for name, x in configs.items()}
    envs = list(dict.fromkeys(panel_of.values()))
    columns = min(len(envs), 3)
    rows = -(-len(envs) // columns)
    figure = Figure((max(4.2 * columns, 6.5), 3.6 * rows), layout="constrained")
    panels = {env: figure.add_subplot(rows, columns, n + 1) for n, env in enumerate(envs)}
    for name, runs in groups.items():
        env, is_offline = panel_of[name]
        tag = "eval/return" if is_offline else "episode/return"
        curves = [curve for run in runs if (curve := read_curve(run, tag))[0]]
        if not curves:
            continue
        grid = np.linspace(min(x[0] for x, _ in curves), min(x[-1] for x, _ in curves), 200)
        returns = np.array([np.interp(grid, *curve) for curve in curves])
        lines = textwrap.wrap(name.removeprefix(env).strip(), 36, max_lines=3, placeholder=" ...")
        label = "\n".join(lines) + f" (n={len(curves)})"
        panel = panels[env, is_offline]
        [line] = panel.plot(grid, returns.mean(axis=0), label=_literal(label))
        panel.fill_between(
            grid, returns.min(0), returns.max(0), color=line.get_color(), alpha=0.2, lw=0
        )
        panel.legend(frameon=False, fontsize="small")
    for (env, is_offline), panel in panels.items():
        x, y = ("updates", "evaluation") if is_offline else ("env steps", "training")
        panel.set(title=_literal(env), xlabel=x, ylabel=f"{y} return")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    figure.savefig(path, dpi=110)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # or Matplotlib reads it as mathematics
