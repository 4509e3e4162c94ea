"""Training one config on several seeds."""

import logging
import re
from pathlib import Path

from tfrl.config.loading import load_config
from tfrl.errors import InputError
from tfrl.experiments.jobs import Job, check_jobs, run_jobs
from tfrl.planning.plan import make_plan
from tfrl.planning.report import announce
from tfrl.runs.folder import RunFolder
from tfrl.training.launch import check_same
from tfrl.training.request import Request

log = logging.getLogger("tfrl")

_MOST_SEEDS = 1000


def parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,18})\s*(?:[-\u2013]\s*(\d{1,18})\s*)?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
        if not span:
            raise InputError(
                f"--seeds got '{text}'; expected a range or a list, as in 0-4 or 1,3,7."
            )
        if len(seeds) + len(span) > _MOST_SEEDS:
            raise InputError(
                f"--seeds got '{text}', which is over the limit of {_MOST_SEEDS:,} seeds."
            )
        seeds += span
    if len(set(seeds)) < len(seeds):
        raise InputError(f"--seeds got '{text}', which has a seed twice.")
    return seeds


def train_seeds(
    request: Request,
    seeds: list[int],
    at_once: int,
    out: Path,
    *,
    number_if_taken: bool,
    or_resume: bool,
) -> list[Job]:
    """A seed that fails has an `error`, and does not stop the others."""
    folder, config = RunFolder(out), request.config
    if not number_if_taken:
        if folder.holds_run:
            raise InputError(f"{out} holds a single run. Choose another --out for the seeds.")
        for run in map(folder.of_seed, seeds):
            if not (or_resume and run.holds_run):
                run.check_free()
    plan = make_plan(config)
    plan.close()
    check_jobs(plan)
    folder = RunFolder.unused(out) if number_if_taken else folder
    log.info(
        f"Training {config.algorithm.name} on {plan.config.subject} for {len(seeds)} seeds, in "
        f"{folder.path}"
    )
    announce(plan, of_machine=False)
    jobs = [
        Job(f"seed-{seed}", folder.of_seed(seed), load_config(config, {"run.seed": seed}))
        for seed in seeds
    ]
    with folder.locked():
        for job in (job for job in jobs if job.folder.holds_run):
            check_same(request._replace(config=job.config), job.folder)
        run_jobs(plan, iter(jobs), len(jobs), at_once, lambda job: None)
    return jobs
