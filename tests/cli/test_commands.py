"""The command line, in real processes."""

import json
import re
import shutil

import pytest

from tests.inspecting import ROOT, command


def test_the_main_job(tmp_path):
    shutil.copy(ROOT / "tests" / "toy_envs.py", tmp_path / "my_envs.py")
    trained = command(
        *("train", "--algo", "A2C", "--env", "my_envs:Reporting", "--steps", "1e3"),
        *("--set", "env.backend=subprocess"),
        cwd=tmp_path,
    )
    assert trained.returncode == 0, trained.stderr
    report = r"run .*\nsteps .*\nbest return  5.00\nmodel .*/1\n(notice .*\n)+"
    assert re.fullmatch(report, trained.stdout)
    ours = ("Training", "  auto", "  observation", "step ", "Step ", "Next:", "  tensorb", "  tfrl")
    assert all(line.startswith(ours) for line in trained.stderr.splitlines() if line)

    exported = command("export", "runs/reporting-a2c", "--format", "litert", cwd=tmp_path)
    assert (exported.stdout, exported.stderr) == ("saved_models/reporting-a2c/1\n", "")
    model = ("evaluate", "saved_models/reporting-a2c", "--env", "my_envs:Reporting")
    result = json.loads(command(*model, "--episodes", 3, "--json", cwd=tmp_path).stdout)
    assert (result["returns"], result["info"]["is_success"]) == ([5, 5, 5], 1)
    assert command("resume", "runs/reporting-a2c", cwd=tmp_path).stdout == trained.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --algo ppo --env CartPol-v1", "Did you mean 'CartPole-v1'?"),
        ("train --algo pop --env CartPole-v1", "Did you mean 'ppo'?"),
        ("train cartpole-ppo --set algorithm.gama=1", "Did you mean 'algorithm.gamma'?"),
        ("train cartpol-ppo", "Did you mean 'cartpole-ppo'?"),
        ("train cartpole-ppo --set [red]x", "'[red]x'; expected KEY=VALUE"),
        ("train --env CartPole-v1", "no algorithm.name"),
        ("resume nowhere", "no run at nowhere"),
        ("evaluate nowhere", "no run or exported model"),
        ("compare nowhere", "no run at nowhere"),
    ],
)
def test_wrong_input_gives_status_2_and_one_message(tmp_path, arguments, message):
    done = command(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_debug_shows_the_traceback():
    assert "Traceback" in command("resume", "nowhere", "--debug").stderr


def test_presets_are_listed():
    assert re.search(r"^cartpole-ppo +CartPole-v1 +ppo ", command("presets").stdout, re.M)


@pytest.mark.parametrize(
    ("env", "status", "expected"),
    [
        (
            "Taxi-v4",
            0,
            ["masks +from the env's info", "time limit +200", "exact resume +yes", "one-hot"],
        ),
        ("tests.toy_envs:Unrepeatable", 0, ["exact resume +no", "not reinforce .*no time limit"]),
        ("tests.toy_envs:OldStep", 2, ["does not return five values"]),
        ("tests.toy_envs:Faulty --set env.kwargs.fault=raise", 1, ["toy_envs.py", "gearbox broke"]),
    ],
)
def test_check(env, status, expected):
    done = command("check", *env.split())
    assert done.returncode == status, done.stderr
    assert all(re.search(pattern, done.stdout + done.stderr) for pattern in expected)
