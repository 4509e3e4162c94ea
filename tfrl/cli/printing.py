"""Results as text for people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfrl.evaluation.scoring import Evaluation
    from tfrl.experiments.comparison import Group
    from tfrl.runs.folder import Run


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. Nothing is wrapped or cut, so that a pipe gets every word."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def run(result: "Run") -> str:
    from tfrl.inference.versions import newest_version
    from tfrl.runs.folder import RunFolder

    summary, best = result.summary, result.summary["best_return"]
    return table(
        [
            ("run", str(result.path)),
            ("steps", f"{summary['steps']:,} in {summary['seconds']:,.1f} s"),
            ("best return", "not evaluated" if best is None else f"{best:,.2f}"),
            ("model", str(newest_version(RunFolder(result.path).saved_model))),
        ]
    )


def evaluation(result: "Evaluation") -> str:
    return table(
        [
            ("mean return", f"{result.mean_return:,.2f} +- {result.std_return:,.2f}"),
            ("mean length", f"{result.mean_length:,.1f}"),
            ("episodes", str(len(result.returns))),
            *((f"info/{key}", f"{value:.4g}") for key, value in result.info.items()),
        ]
    )


def groups(compared: Sequence["Group"]) -> str:
    rows = [("runs", "steps", "seeds", "mean return", "95% interval", "each seed")]
    for group in compared:
        interval = "{:,.1f} to {:,.1f}".format(*group.interval) if group.interval else "-"
        each = " ".join(f"{score:.1f}" for score in group.scores)
        steps, mean = f"{group.steps:,}", f"{group.mean:,.1f}"
        rows.append((group.name, steps, str(len(group.seeds)), mean, interval, each))
    return table(rows)


def presets() -> str:
    from tfrl.config import presets, yaml_text

    rows = [("preset", "env", "algorithm", "steps")]
    for name, path in presets.presets().items():
        values = yaml_text.read_file(path).value
        steps = f"{int(values['run']['steps']):,}"
        rows.append((name, values["env"]["id"], values["algorithm"]["name"], steps))
    return table(rows)
