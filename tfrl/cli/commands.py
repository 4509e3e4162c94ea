"""The subcommands. Results go to standard output, and everything else to standard error."""

import contextlib
import dataclasses
import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import tfrl
from tfrl.cli import printing
from tfrl.console import console, stderr

if TYPE_CHECKING:
    from tfrl.runs.folder import Run

app = typer.Typer(
    help="Train reinforcement-learning policies with TensorFlow, and serve them.",
    epilog="Add --debug to any command to see tracebacks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

RunPath = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]
Steps = Annotated[
    str | None, Option(metavar="N", help="Env steps in all, such as 1e6; for bc and iql, updates.")
]
Data = Annotated[
    str | None, Option(metavar="PATH", help="Logs: a Minari dataset, a table, or a glob of them.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a config key. Repeatable.")
]
Env = Annotated[
    str | None, Option(metavar="ID", help="A Gymnasium id, module:Id or module:callable.")
]
Checkpoint = Annotated[str, Option(metavar="best|last", help="Which of a run's checkpoints.")]
ConfigName = Annotated[str | None, Argument(help="A YAML file or a preset's name.")]
Algo = Annotated[str | None, Option(metavar="NAME", help="Such as ppo, or module:Name.")]
Jobs = Annotated[
    int | None, Option(metavar="N", min=1, help="Runs to train at once; 1 by default.")
]
Episodes = Annotated[int, Option(metavar="N", min=1, help="How many to play.")]
FirstSeed = Annotated[int, Option(metavar="N", min=0, help="The first episode's seed.")]
Stochastic = Annotated[bool, Option("--stochastic", help="Sample the actions.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def train(
    config: ConfigName = None,
    algo: Algo = None,
    env: Env = None,
    data: Data = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(metavar="N", help="The run's seed.")] = None,
    seeds: Annotated[
        str | None, Option(metavar="0-4|1,3,7", help="Train each of these, in RUN/seed-N.")
    ] = None,
    jobs: Jobs = None,
    out: Annotated[Path | None, Option(metavar="RUN", help="The run's folder.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run if it exists.")] = False,
    assignments: Assignments = None,
) -> None:
    """Train a policy, and export the best one."""
    overrides = _overrides(assignments, steps, data)
    if seeds is not None:
        if seed is not None or "run.seed" in overrides:
            raise tfrl.InputError("--seeds gives each run its seed. Leave out --seed and run.seed.")
        _train_seeds(config, algo, env, overrides, seeds, jobs or 1, out, resume)
        return
    if jobs:
        raise tfrl.InputError(
            "--jobs trains several seeds at once. Add --seeds, as in --seeds 0-4."
        )
    with _prints_to_stderr():
        run = tfrl.train(
            config, algo=algo, env=env, seed=seed, out=out, resume=resume, overrides=overrides
        )
    _report(run)


@app.command()
def tune(
    trials: Annotated[int, Option(metavar="N", min=1, help="How many settings to try in all.")],
    config: ConfigName = None,
    algo: Algo = None,
    env: Env = None,
    data: Data = None,
    steps: Steps = None,
    jobs: Jobs = None,
    space: Annotated[Path | None, Option(metavar="FILE", help="What to search, in YAML.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The search's folder.")] = None,
    assignments: Assignments = None,
) -> None:
    """Search for better settings. The same command continues a search."""
    overrides = _overrides(assignments, steps, data)
    with _prints_to_stderr():
        result = tfrl.tune(
            config,
            algo=algo,
            env=env,
            overrides=overrides,
            trials=trials,
            jobs=jobs or 1,
            space=space,
            out=out,
        )
    print(printing.tuning(result))
    _suggest(f"tfrl train {shlex.quote(str(result.best_config))} --seeds 0-4")


@app.command()
def resume(run: RunPath, steps: Steps = None, assignments: Assignments = None) -> None:
    """Continue a run from its last checkpoint."""
    with _prints_to_stderr():
        resumed = tfrl.resume(run, overrides=_overrides(assignments, steps))
    _report(resumed)


@app.command()
def evaluate(
    source: Annotated[Path, Argument(metavar="RUN|MODEL", help="A run or an exported model.")],
    env: Env = None,
    assignments: Assignments = None,
    checkpoint: Checkpoint = "best",
    episodes: Episodes = 10,
    seed: FirstSeed = 0,
    stochastic: Stochastic = False,
    max_steps: Annotated[int | None, Option(metavar="N", help="Cut episodes here.")] = None,
    video: Annotated[Path | None, Option(metavar="FILE", help="Record to a video file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy on whole episodes."""
    overrides = _overrides(assignments)
    with _prints_to_stderr():
        result = tfrl.evaluate(
            tfrl.load(source, checkpoint=checkpoint),
            env,
            episodes,
            seed=seed,
            stochastic=stochastic,
            max_steps=max_steps,
            overrides=overrides,
            video=video,
        )
    print(json.dumps(dataclasses.asdict(result)) if as_json else printing.evaluation(result))


@app.command()
def record(
    policy: Annotated[
        str, Argument(metavar="RUN|MODEL|module:function", help="What chooses the actions.")
    ],
    to: Annotated[
        Path, Option(metavar="PATH", help="A .csv, .parquet or .jsonl, or a folder for Minari.")
    ],
    env: Env = None,
    assignments: Assignments = None,
    episodes: Episodes = 100,
    seed: FirstSeed = 0,
    stochastic: Stochastic = False,
) -> None:
    """Play episodes, and write them as data for --data."""
    overrides = _overrides(assignments)
    with _prints_to_stderr():
        result = tfrl.record(
            policy,
            to,
            env=env,
            episodes=episodes,
            seed=seed,
            stochastic=stochastic,
            overrides=overrides,
        )
    print(printing.evaluation(result))
    named = f" --env {shlex.quote(env)}" if env else ""
    _suggest(f"tfrl train --algo bc --data {shlex.quote(str(to))}{named}")


@app.command()
def export(
    run: RunPath,
    to: Annotated[Path | None, Option(metavar="DIR", help="The model's folder.")] = None,
    checkpoint: Checkpoint = "best",
    format: Annotated[
        str, Option(metavar="savedmodel|litert|onnx", help="Another form to add.")
    ] = "savedmodel",
    force: Annotated[bool, Option("--force", help="Allow a changed signature.")] = False,
) -> None:
    """Write a run's policy as the next version of a model."""
    print(tfrl.export(run, to, checkpoint=checkpoint, format=format, force=force))


@app.command()
def serve(
    directory: Annotated[
        Path | None, Argument(metavar="DIR", help="A model, a run, or many models.")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="In place of DIR: models, versions and labels.")
    ] = None,
    request_log: Annotated[
        Path | None, Option(metavar="FILE", help="Append a line of JSON for each row answered.")
    ] = None,
    name: Annotated[str | None, Option(help="The model's name in requests.")] = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    rest_port: Annotated[int, Option(min=0, max=65535, help="0 picks a free port.")] = 8501,
    grpc_port: Annotated[int, Option(min=0, max=65535, help="0 picks a free port.")] = 8500,
) -> None:
    """Serve policies over TensorFlow Serving's REST and gRPC protocol."""
    from tfrl.serving.server import serve as run_server

    signal = run_server(directory, name, host, rest_port, grpc_port, config, request_log)
    raise typer.Exit(128 + signal)


@app.command()
def check(
    env: Annotated[str, Argument(help="A Gymnasium id, module:Id or module:callable.")],
    assignments: Assignments = None,
) -> None:
    """Try an env, and report what tfrl would make of it."""
    from tfrl.config.loading import load_env_settings
    from tfrl.planning import check as checking

    with _prints_to_stderr():
        result = checking.check(load_env_settings({"id": env}, _overrides(assignments)))
    print(printing.table([*result.facts, *(("note", note) for note in result.notes)]))
    if result.problem:
        raise tfrl.InputError(result.problem)


@app.command()
def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Runs, or folders of seeds.")],
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw learning curves.")] = None,
    episodes: Annotated[int, Option(metavar="N", min=1, help="Episodes for each run.")] = 100,
    env: Env = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Group runs that differ only by seed, and score them on fresh episodes."""
    overrides = _overrides(assignments)
    with _prints_to_stderr():
        groups = tfrl.compare(runs, episodes=episodes, env=env, overrides=overrides, plot=plot)
    print(json.dumps(list(map(dataclasses.asdict, groups))) if as_json else printing.groups(groups))


@app.command()
def presets() -> None:
    """List the tuned configs that `train` takes by name."""
    print(printing.presets())


def _prints_to_stderr() -> contextlib.AbstractContextManager[object]:
    """What an env or Ray prints is no result."""
    return contextlib.redirect_stdout(stderr)


def _overrides(
    assignments: list[str] | None, steps: str | None = None, data: str | None = None
) -> dict[str, Any]:
    from tfrl.config.loading import parse_assignments

    flags = {"data.path": data} if data else {}
    given = [*([f"run.steps={steps}"] if steps else []), *(assignments or ())]
    return flags | parse_assignments(given)


def _report(run: "Run") -> None:
    from tfrl.config.sections import NO_ENV
    from tfrl.runs.folder import RunFolder

    print(printing.run(run))
    path = shlex.quote(str(run.path))
    env = " --env ID" * (RunFolder(run.path).read_config().env.id == NO_ENV)
    _suggest(
        f"tensorboard --logdir {path}",
        f"tfrl evaluate {path}{env} --episodes 100",
        f"tfrl serve {path}",
    )


def _suggest(*commands: str) -> None:
    console.print("\n  ".join(["\nNext:", *commands]))


def _train_seeds(
    config: str | None,
    algo: str | None,
    env: str | None,
    overrides: dict[str, Any],
    seeds: str,
    at_once: int,
    out: Path | None,
    resume: bool,
) -> None:
    from tfrl.experiments.seeds import parse_seeds, train_seeds
    from tfrl.training.request import make_request

    with _prints_to_stderr():
        request = make_request(config, algo, env, None, None, overrides)
        folder, is_free = out or Path("runs") / f"{request.name}-seeds", out is None and not resume
        jobs = train_seeds(
            request, parse_seeds(seeds), at_once, folder, number_if_taken=is_free, or_resume=resume
        )
    print(printing.seeds(jobs))
    if failed := [job.name for job in jobs if job.error]:
        raise tfrl.RunError(f"{', '.join(failed)} failed. --resume continues what is unfinished.")
    path = shlex.quote(str(jobs[0].folder.path.parent))
    _suggest(f"tensorboard --logdir {path}", f"tfrl compare {path}")
