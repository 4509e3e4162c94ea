"""The trials of a search, kept in an Optuna study."""

import dataclasses
import functools
import itertools
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState
from sqlalchemy import URL

from tfrl.config.loading import dotted, load_config
from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.experiments.jobs import Job, run_jobs, total_steps
from tfrl.experiments.space import Space
from tfrl.planning.plan import Plan
from tfrl.runs.folder import RunFolder
from tfrl.runs.metrics_table import Row

log = logging.getLogger("tfrl")

STUDY_FILE = "study.db"

_STUDY_NAME = "tfrl"
_RANDOM_TRIALS = 5
# Trials evaluate at steps of their own, so they are compared at each tenth of a run.
_STAGES = 10
_FIRST_PRUNED_STAGE = 4


@dataclasses.dataclass(frozen=True)
class Candidate:
    trial: int
    overrides: dict[str, Any]  # none for trial 0, which is the user's own config
    search_score: float | None


class Search:
    """Only this process writes to the study. A trial that it finds running is resumed."""

    def __init__(self, plan: Plan, space: Space, folder: Path) -> None:
        self._plan, self._space, self._folder = plan, space, folder
        self._metric = plan.config.run.metric
        url = URL.create("sqlite", database=str((folder / STUDY_FILE).resolve()))
        self._storage = optuna.storages.RDBStorage(url.render_as_string())
        self._study = optuna.create_study(
            storage=self._storage,
            study_name=_STUDY_NAME,
            direction="maximize" if self._metric.sign > 0 else "minimize",
            pruner=optuna.pruners.MedianPruner(3, _FIRST_PRUNED_STAGE),
            load_if_exists=True,
        )
        self._refuse_another_search()
        seed = (plan.config.run.seed + len(self._study.trials)) % 2**32
        self._study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        self._running: dict[Job, optuna.Trial] = {}

    def run(self, trials: int, at_once: int, first_guesses: list[Config]) -> None:
        """Up to this many trials in all. The first of `first_guesses` is the user's config."""
        guesses = [self._space.parameters_of(config) for config in first_guesses]
        guesses = [x for index, x in enumerate(guesses) if x not in guesses[:index]]
        for parameters in guesses[len(self._study.trials) :]:
            self._study.enqueue_trial(parameters)
        states = [trial.state for trial in self._study.trials]
        unfinished = [n for n, state in enumerate(states) if state == TrialState.RUNNING]
        new = max(trials - sum(state != TrialState.WAITING for state in states), 0)
        upcoming = itertools.chain(
            map(self._reopen, unfinished), (self._study.ask() for _ in range(new))
        )
        jobs = self._jobs_of(upcoming, guesses[0])
        run_jobs(self._plan, jobs, len(unfinished) + new, at_once, self._record)

    def candidates(self, most: int) -> list[Candidate]:
        """The user's config, and then the best of the other trials that ran to their end."""
        own, *others = self._study.trials
        complete = [x for x in others if x.state == TrialState.COMPLETE and x.params != own.params]
        complete.sort(key=lambda trial: -self._metric.sign * trial.values[0])
        settings = [trial.params for trial in complete]
        best = [x for n, x in enumerate(complete) if x.params not in settings[:n]][:most]
        return [
            Candidate(0, {}, own.value),
            *(Candidate(x.number, self._space.overrides(x.params), x.value) for x in best),
        ]

    def counts(self) -> dict[str, int]:
        names = {
            TrialState.COMPLETE: "complete",
            TrialState.PRUNED: "pruned",
            TrialState.FAIL: "failed",
        }
        return {name: len(self._study.get_trials(states=[state])) for state, name in names.items()}

    def close(self) -> None:
        self._storage.remove_session()
        self._storage.engine.dispose()

    def _refuse_another_search(self) -> None:
        given = dotted(self._plan.request.model_dump(exclude_unset=True))
        spaces = {f"The space of {k}": repr(x) for k, x in self._space.distributions.items()}
        asked = json.loads(json.dumps(given | spaces))
        stored = self._study.user_attrs.get("search", asked)
        for key in asked | stored:
            if asked.get(key) != stored.get(key):
                raise InputError(
                    f"{self._folder} holds another search. {key} is {stored.get(key, 'left out')} "
                    f"there and {asked.get(key, 'left out')} here. Choose another --out."
                )
        self._study.set_user_attr("search", asked)

    def _reopen(self, number: int) -> optuna.Trial:
        study = self._storage.get_study_id_from_name(_STUDY_NAME)
        return optuna.Trial(
            self._study, self._storage.get_trial_id_from_study_id_trial_number(study, number)
        )

    def _jobs_of(self, trials: Iterator[optuna.Trial], own: dict[str, Any]) -> Iterator[Job]:
        for trial in trials:
            # The first trial is the user's config, whose values need not lie in the space.
            keys = self._space.distributions if trial.number else own
            parameters = {key: self._space.suggest(trial, key) for key in keys}
            overrides = self._space.overrides(parameters) if trial.number else {}
            name = f"trial-{trial.number}"
            job = Job(name, RunFolder(self._folder / "trials" / name), self._plan.request)
            self._running[job], job.tells_notices = trial, not trial.number
            try:
                job.config = load_config(job.config, overrides)
            except InputError as error:  # values that are good alone may not go together
                job.error = str(error)
                self._record(job)
                continue
            job.is_hopeless = functools.partial(self._is_hopeless, job)
            yield job

    def _is_hopeless(self, job: Job, rows: list[Row]) -> bool:
        """Whether its best score so far is below the median of finished trials at that stage."""
        trial, metric = self._running[job], self._metric
        reported = self._study.get_trials(deepcopy=False)[trial.number].intermediate_values
        scores = [(row["step"], row[metric.tag]) for row in rows if metric.tag in row]
        steps = total_steps(self._plan, job)
        stage = min(int(_STAGES * scores[-1][0] / steps), _STAGES) if scores else 0
        for earlier in range(1, stage + 1):
            end = (earlier + 1) * steps / _STAGES
            so_far = [metric.sign * score for step, score in scores if step < end]
            if so_far and earlier not in reported:
                trial.report(metric.sign * max(so_far), earlier)
        return bool(trial.number) and stage < _STAGES - 1 and trial.should_prune()

    def _record(self, job: Job) -> None:
        trial, score = self._running.pop(job), job.folder.read_summary().get("best_metric")
        if job.is_pruned:
            self._study.tell(trial, state=TrialState.PRUNED)
            outcome = "was pruned"
        elif job.error or score is None:
            trial.set_user_attr("error", job.error or f"It never reported {self._metric.key}.")
            self._study.tell(trial, state=TrialState.FAIL)
            outcome = f"failed ({trial.user_attrs['error']})"
        else:
            self._study.tell(trial, score)
            outcome = f"scored {score:,.5g}"
        settings = describe(self._space.overrides(trial.params)) if trial.number else "your config"
        log.info(f"{job.name} {outcome}: {settings}")


def describe(overrides: dict[str, Any]) -> str:
    texts = {k: f"{x:.3g}" if isinstance(x, float) else json.dumps(x) for k, x in overrides.items()}
    return " ".join(f"{key}={text}".replace('"', "") for key, text in texts.items())
