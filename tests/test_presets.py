"""The presets learn. Each floor is for the worst seed, and well under the documented mean."""

import pytest

from benchmarks.results import score_exports, train_seeds


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "seeds", "least"),
    [
        ("cartpole-reinforce", 5, 475),
        ("cartpole-a2c", 5, 475),
        ("cartpole-ppo", 5, 475),
        ("cartpole-a3c", 3, 475),
        ("cartpole-impala", 3, 475),
        ("cartpole-dqn", 3, 475),
        ("cartpole-sac", 3, 200),
        ("cartpolehidden-ppo", 3, 475),
        ("acrobot-a2c", 3, -100),
        ("acrobot-ppo", 5, -100),
        ("acrobot-dqn", 3, -100),
        ("mountaincar-a2c", 3, -130),
        ("mountaincar-ppo", 3, -130),
        ("mountaincar-dqn", 3, -130),
        ("mountaincarcontinuous-a2c", 3, 80),
        ("mountaincarcontinuous-ppo", 3, 80),
        ("mountaincarcontinuous-sac", 3, 80),
        ("pendulum-a2c", 3, -200),
        ("pendulum-ppo", 5, -200),
        ("pendulum-a3c", 1, -250),
        ("pendulum-sac", 3, -200),
        ("lunarlander-a2c", 3, 100),
        ("lunarlander-ppo", 3, 200),
        ("lunarlander-dqn", 3, 150),
        ("lunarlandercontinuous-sac", 1, 200),
        ("invertedpendulum-silcr", 1, 900),
    ],
)
def test_presets_reach_their_scores(tmp_path, preset, seeds, least):
    runs = train_seeds(preset, range(seeds), tmp_path)
    assert min(score_exports(runs)) >= least
    assert not [notice for run in runs for notice in run.summary["notices"]]
