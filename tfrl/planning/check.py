"""`tfrl check`: what tfrl makes of an env, and what Gymnasium's own checker says of it."""

import contextlib
import dataclasses
import re
import time
import warnings
from typing import cast

import numpy as np
from gymnasium.utils.env_checker import check_env

from tfrl.config.algorithms import ALGORITHMS, FIRST_CHOICE
from tfrl.config.loading import load_config
from tfrl.config.sections import EnvSettings
from tfrl.envs.factory import EnvFactory
from tfrl.envs.probe import EnvFacts, probe, random_actions, trial_step
from tfrl.envs.teams import Team
from tfrl.envs.vector.sync import GroupSpec, SyncGroup
from tfrl.errors import InputError
from tfrl.planning.defaults import resolve
from tfrl.planning.limits import check_limits
from tfrl.planning.report import describe_input
from tfrl.types import State

_PLAY_SECONDS = 1.0
_MOST_STEPS = 3_000
_STEPS_BETWEEN_STATES = 707  # not round, so that states fall in mid-episode


@dataclasses.dataclass
class Findings:
    facts: list[tuple[str, str]]
    notes: list[str]  # worth knowing
    problem: str | None  # worth fixing


def check(settings: EnvSettings) -> Findings:
    """Only one instance of the env exists at any time."""
    factory = EnvFactory(settings)
    with factory() as env:
        facts = probe(env, factory)
    spaces = facts.spaces
    request = {"env": settings.model_dump(exclude_unset=True)}
    configs, refusals = {}, {}
    online = [name for name, rules in ALGORITHMS.items() if not rules.is_offline]
    for name in online:
        try:
            configs[name] = resolve(load_config(request, {"algorithm.name": name}), factory, facts)
            check_limits(configs[name], factory, facts)
        except InputError as refusal:
            refusals[name] = str(refusal)
    if len(refusals) == len(online):
        raise InputError(refusals[FIRST_CHOICE])

    rate, states = _play(factory, facts)
    backend = configs[FIRST_CHOICE].env.backend
    exact = backend == "graph" or (
        backend != "native" and all(_comes_back(factory, facts, state) for state in states)
    )
    rows = [
        *([("agents", ", ".join(spaces.agents))] if spaces.agents else []),
        ("observations", str(spaces.observation_space)),
        *(("", describe_input(leaf, configs[FIRST_CHOICE])) for leaf in spaces.observations),
        ("actions", str(spaces.action_space)),
        ("masks", f"from the env's {spaces.mask_source}" if spaces.mask_source else "none"),
        ("time limit", f"{facts.time_limit:,} steps" if facts.time_limit else "none"),
        ("speed", f"{rate:,.0f} steps a second, for one env with random actions"),
        ("backend", backend),
        ("exact resume", "yes" if exact else "no: episodes will restart when a run resumes"),
        ("algorithms", ", ".join(name for name in online if name not in refusals)),
        *((f"not {name}", reason) for name, reason in refusals.items()),
    ]
    return Findings(rows, *(_ask_pettingzoo if spaces.agents else _ask_gymnasium)(factory, facts))


def _group(factory: EnvFactory, facts: EnvFacts) -> contextlib.closing[SyncGroup]:
    settings = factory.settings
    spec = GroupSpec(settings.id, facts.spaces, [1], facts.replay_steps(settings))
    return contextlib.closing(SyncGroup.make(EnvFactory(settings), spec))


def _play(factory: EnvFactory, facts: EnvFacts) -> tuple[float, list[list[State]]]:
    """The env's rate, and its state at a few moments."""
    generator, inputs = np.random.default_rng(0), facts.spaces.blank_inputs(facts.spaces.rows)
    seconds, steps, states = 0.0, 0, []
    with _group(factory, facts) as group:
        deadline = time.perf_counter() + _PLAY_SECONDS
        while time.perf_counter() < deadline and steps < _MOST_STEPS:
            actions, started = random_actions(facts.spaces, inputs, generator), time.perf_counter()
            inputs = trial_step(group, actions)
            seconds, steps = seconds + time.perf_counter() - started, steps + 1
            if steps % _STEPS_BETWEEN_STATES == 0:
                states.append(group.state())
        return steps / seconds, [*states, group.state()]


def _comes_back(factory: EnvFactory, facts: EnvFacts, state: list[State]) -> bool:
    with _group(factory, facts) as group:
        return group.restore(state)


def _ask_gymnasium(factory: EnvFactory, facts: EnvFacts) -> tuple[list[str], str | None]:
    failure = None
    with EnvFactory(factory.settings)() as env, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)
        except Exception as error:
            failure = f"Gymnasium's checker says: {str(error) or type(error).__name__}"
    plain = (re.sub(r"\x1b\[\d+m|WARN: ", "", str(one.message)) for one in caught)
    notes = [f"Gymnasium's checker warns: {text}" for text in dict.fromkeys(plain)]
    # The checker ignores masks, and demands a repeatability that training can do without.
    if failure and (facts.spaces.mask_source or re.search("eterministic|seed|random", failure)):
        return [*notes, failure], None
    return notes, failure


def _ask_pettingzoo(factory: EnvFactory, facts: EnvFacts) -> tuple[list[str], None]:
    """It demands more than training does, so what it finds are notes."""
    from pettingzoo.test import parallel_api_test

    with EnvFactory(factory.settings)() as env, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            with contextlib.redirect_stdout(None):
                parallel_api_test(cast(Team, env.unwrapped).parallel, num_cycles=100)
        except Exception as error:
            warnings.warn(str(error) or type(error).__name__, stacklevel=1)
    return [f"PettingZoo's checker says: {x}" for x in {str(x.message): 0 for x in caught}], None
