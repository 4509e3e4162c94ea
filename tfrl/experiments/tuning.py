"""`tfrl tune`: a search, and then its best trials again on fresh seeds, which choose the winner."""

import contextlib
import dataclasses
import logging
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import optuna

from tfrl.config import yaml_text
from tfrl.config.loading import load_config
from tfrl.config.sections import NO_ENV, Metric
from tfrl.config.settings import Config
from tfrl.config.versions import versioned
from tfrl.envs.factory import Callables
from tfrl.errors import InputError, RunError
from tfrl.evaluation.scoring import metric_of
from tfrl.experiments.comparison import first_fresh_seed, score_export
from tfrl.experiments.jobs import Job, check_jobs, run_jobs
from tfrl.experiments.search import STUDY_FILE, Candidate, Search
from tfrl.experiments.space import Space, SpaceSource
from tfrl.planning.defaults import absolute_paths, resolve, task_of
from tfrl.planning.plan import Plan, make_plan
from tfrl.runs.files import replacing
from tfrl.runs.folder import RunFolder

log = logging.getLogger("tfrl")

# A gain is claimed only if each seed of the winner beats each seed of the user's config. With
# four seeds that is one order in 70, so three finalists that are no better do it 4.3% of the time.
_FINALISTS = 3
_SEEDS = 4
_FIRST_SEED = 1000  # after the search's
_FEWEST_EPISODES = 30
_REQUIRED = ("env.id", "algorithm.name")


@dataclasses.dataclass(frozen=True)
class Finalist(Candidate):
    scores: list[float | None]  # by fresh seed, and None for a run that failed
    mean: float | None


@dataclasses.dataclass(frozen=True)
class Tuning:
    path: Path
    best_config: Path
    metric: str
    trials: dict[str, int]  # how many are complete, pruned and failed
    seeds: list[int]
    finalists: list[Finalist]  # the user's config comes first
    best: Finalist
    is_clear_gain: bool


def tune(
    request: Config,
    callables: Callables,
    space: SpaceSource | None,
    trials: int,
    at_once: int,
    out: Path,
) -> Tuning:
    folder, best_file = RunFolder(out), out / "best.yaml"
    if not (out / STUDY_FILE).exists():
        for path in (best_file, out / "trials", out / "finalists", folder.config_file):
            if path.exists():
                raise InputError(f"{out} holds {path.name}, and no search. Choose another --out.")
    plan = make_plan(request, callables)
    plan.close()
    check_jobs(plan)
    config = plan.config
    if not config.run.eval_episodes:
        cause = "there is no env" if config.env.id == NO_ENV else "run.eval_episodes is 0"
        raise InputError(f"A search ranks its trials by playing them, and {cause}.")
    default = config.algorithm.search_space(task_of(config, plan.facts))
    searched = Space(default if space is None else space, request, config)

    with (
        folder.locked(),
        _quiet_optuna(),
        contextlib.closing(Search(plan, searched, out)) as search,
    ):
        log.info(f"Searching in {out}:\n{searched}")
        search.run(trials, at_once, [config, _with_defaults_for(searched, plan)])
        if not search.counts()["complete"]:
            raise RunError(f"No trial ran to its end. Their errors are in {out / STUDY_FILE}.")
        seeds = [config.run.seed + _FIRST_SEED + n for n in range(_SEEDS)]
        finalists = _train_again(plan, search.candidates(_FINALISTS), seeds, at_once, out)
        best = choose(finalists, config.run.metric)
        chosen = load_config(request, best.overrides)
        values = load_config(chosen, absolute_paths(chosen)).model_dump(exclude_unset=True)
        with replacing(best_file) as file:
            file.write(yaml_text.dump(versioned(values)).encode())
        gain = is_clear_gain(best, finalists[0], config.run.metric)
        return Tuning(
            out, best_file, config.run.eval_metric, search.counts(), seeds, finalists, best, gain
        )


def choose(finalists: list[Finalist], metric: Metric) -> Finalist:
    """The best mean, among those with no failed seed. A tie goes to the earlier."""
    means = {n: metric.sign * x.mean for n, x in enumerate(finalists) if x.mean is not None}
    if not means:
        raise RunError("Every finalist failed on one of the fresh seeds, so none is chosen.")
    return finalists[max(means, key=means.__getitem__)]


def is_clear_gain(best: Finalist, own: Finalist, metric: Metric) -> bool:
    return not any(metric.reaches(theirs, ours) for ours in best.scores for theirs in own.scores)


def _with_defaults_for(space: Space, plan: Plan) -> Config:
    """tfrl's own choice for the keys that are searched, which is a better guess than chance."""
    keys = [key for key in space.distributions if key.count(".") == 1 and key not in _REQUIRED]
    request = load_config(plan.request, dict.fromkeys(keys, "auto"))
    return resolve(request, plan.factory, plan.facts)


def _train_again(
    plan: Plan, candidates: list[Candidate], seeds: list[int], at_once: int, out: Path
) -> list[Finalist]:
    def job_of(candidate: Candidate, seed: int) -> Job:
        name = f"trial-{candidate.trial}/seed-{seed}"
        config = load_config(plan.request, candidate.overrides | {"run.seed": seed})
        return Job(name, RunFolder(out / "finalists" / name), config, tells_notices=False)

    log.info(
        f"Training your config and the best {len(candidates) - 1} again, on {len(seeds)} fresh "
        "seeds each"
    )
    jobs = [[job_of(candidate, seed) for seed in seeds] for candidate in candidates]
    due = [job for own in jobs for job in own if not job.folder.read_summary().get("finished")]
    run_jobs(plan, iter(due), len(due), at_once, lambda job: None)
    finalists = []
    for candidate, own in zip(candidates, jobs, strict=True):
        scores: list[Any] = [None if job.error else _fresh_score(plan, job) for job in own]
        mean = None if None in scores else statistics.fmean(scores)
        finalists.append(Finalist(**vars(candidate), scores=scores, mean=mean))
    return finalists


def _fresh_score(plan: Plan, job: Job) -> float | None:
    """On episodes other than those that picked the run's policy, which flatter it."""
    run = plan.config.run
    episodes, seed = max(run.eval_episodes, _FEWEST_EPISODES), first_fresh_seed([plan.config])
    try:
        result = score_export(job.folder, plan.eval_factory.make, {}, episodes, seed)
    except RunError as error:
        log.warning(f"{job.name}: {error}")
        return None
    return metric_of(result, run.metric.key)


@contextlib.contextmanager
def _quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
