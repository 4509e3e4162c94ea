"""Results as text for people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfrl.evaluation.scoring import Evaluation
    from tfrl.experiments.comparison import Group
    from tfrl.experiments.jobs import Job
    from tfrl.experiments.tuning import Tuning
    from tfrl.runs.folder import Run


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. Nothing is wrapped or cut, so that a pipe gets every word."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def run(result: "Run") -> str:
    from tfrl.inference.versions import newest_version
    from tfrl.runs.folder import RunFolder

    summary, folder = result.summary, RunFolder(result.path)
    metric, limit = folder.read_config().run.metric.key, summary.get("stopped_by")
    return table(
        [
            ("run", str(result.path)),
            ("steps", f"{summary['steps']:,} in {summary['seconds']:,.1f} s"),
            *([("stopped by", limit)] if limit not in (None, "steps") else []),
            ("best return", _score(summary["best_return"], "not evaluated")),
            *([(f"best {metric}", _score(summary["best_metric"]))] if metric != "return" else []),
            ("model", str(newest_version(folder.saved_model))),
            *(("notice", notice) for notice in summary.get("notices", ())),
        ]
    )


def seeds(jobs: Sequence["Job"]) -> str:
    rows = [("run", "steps", f"best {jobs[0].config.run.metric.key}", "stopped by")]
    for job in jobs:
        summary = job.folder.read_summary()
        ending = f"failure: {job.error}" if job.error else summary["stopped_by"]
        steps, best = f"{summary.get('steps', 0):,}", _score(summary.get("best_metric"))
        rows.append((str(job.folder.path), steps, best, ending))
    return table(rows)


def tuning(result: "Tuning") -> str:
    from tfrl.experiments.search import describe

    key, best, own = result.metric.removeprefix("-"), result.best, result.finalists[0]
    rows = [("trial", f"{key} in the search", "on fresh seeds", "each seed", "settings")]
    for one in result.finalists:
        each = " ".join(_score(score, "failed") for score in one.scores)
        settings = describe(one.overrides) or "your config"
        rows.append((str(one.trial), _score(one.search_score), _score(one.mean), each, settings))
    if best is own:
        verdict = "No trial beat your config on fresh seeds, so it stays."
    elif result.is_clear_gain:
        verdict = f"Trial {best.trial} beat your config by more than seed noise."
    else:
        verdict = f"Trial {best.trial} leads, but within seed noise: it may be no better."
    counts = ", ".join(f"{count} {state}" for state, count in result.trials.items())
    ending = [("trials", counts), ("verdict", verdict), ("config", str(result.best_config))]
    return f"{table(rows)}\n\n{table(ending)}"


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
    from tfrl.runs.folder import RunFolder

    metrics = {RunFolder(group.runs[0]).read_config().run.metric.key for group in compared}
    keys = sorted(metrics - {"return"})
    rows = [("runs", "steps", "seeds", "mean return", "95% interval", "each seed", *keys)]
    for group in compared:
        interval = "{:,.1f} to {:,.1f}".format(*group.interval) if group.interval else "-"
        each = " ".join(f"{score:.1f}" for score in group.scores)
        steps, mean = f"{group.steps:,}", f"{group.mean:,.1f}"
        rows.append(
            (
                group.name,
                steps,
                str(len(group.seeds)),
                mean,
                interval,
                each,
                *(_score(group.info.get(key)) for key in keys),
            )
        )
    return table(rows)


def presets() -> str:
    from tfrl.config import presets, yaml_text

    rows = [("preset", "env", "algorithm", "steps")]
    for name, path in presets.presets().items():
        values = yaml_text.read_file(path).value
        steps = f"{int(values['run']['steps']):,}"
        rows.append((name, values["env"]["id"], values["algorithm"]["name"], steps))
    return table(rows)


def _score(value: float | None, missing: str = "-") -> str:
    if value is None:
        return missing
    return f"{value:.3g}" if 0 < abs(value) < 0.1 else f"{value:,.2f}"
