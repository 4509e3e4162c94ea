"""The rows of the speed table: who is compared with whom, and the ratios that tfrl should reach."""

from typing import NamedTuple


class Entry(NamedTuple):
    """One thing to time: a key of `CONTENDERS` doing a key of `WORKLOADS`."""

    contender: str
    workload: str


class Rival(NamedTuple):
    """An entry to compare tfrl with. The floor must hold, and the aim is hoped for."""

    entry: Entry
    floor: float | None = None
    aim: float | None = None


class Row(NamedTuple):
    entry: Entry
    rivals: list[Rival]


ROWS = {
    "a2c-graph": Row(
        Entry("tfrl", "a2c-graph"),
        [Rival(Entry("sb3", "a2c"), floor=20, aim=50)],
    ),
    "ppo-graph": Row(
        Entry("tfrl", "ppo-graph"),
        [Rival(Entry("rejax", "ppo-graph"), floor=1.2, aim=2)],
    ),
    "a2c-host": Row(
        Entry("tfrl", "a2c"),
        [Rival(Entry("sb3", "a2c"), floor=2.3, aim=4), Rival(Entry("envs-alone", "a2c"), aim=0.5)],
    ),
    "ppo-host": Row(
        Entry("tfrl", "ppo"),
        [
            Rival(Entry("sb3", "ppo"), floor=2.3, aim=4),
            Rival(Entry("sbx", "ppo"), floor=2),
            Rival(Entry("envs-alone", "a2c"), aim=0.5),  # the same envs, so they are timed once
        ],
    ),
    "a2c-pong": Row(
        Entry("tfrl", "a2c-pong"),
        [Rival(Entry("sb3", "a2c-pong"), floor=1.25)],
    ),
    "ppo-lstm": Row(
        Entry("tfrl", "ppo-lstm"),
        [Rival(Entry("sb3-contrib", "ppo-lstm"), floor=1.5)],
    ),
    "ppo-agents": Row(
        Entry("tfrl", "ppo-agents"),
        [Rival(Entry("sb3", "ppo-agents"), floor=2)],
    ),
    "ppo-spread": Row(
        Entry("tfrl", "ppo-spread"),
        [Rival(Entry("sb3", "ppo-spread"), floor=2)],
    ),
    "impala-waiting": Row(
        Entry("tfrl", "impala-waiting"),
        [Rival(Entry("tfrl", "a2c-waiting"), floor=2)],
    ),
    "sac": Row(
        Entry("tfrl", "sac"),
        [Rival(Entry("sb3", "sac"), floor=2.3), Rival(Entry("sbx", "sac"), floor=1.1, aim=1.5)],
    ),
    "sac-every-step": Row(
        Entry("tfrl", "sac-every-step"),
        [
            Rival(Entry("sb3", "sac-every-step")),
            Rival(Entry("sbx", "sac-every-step"), floor=1, aim=1.3),
        ],
    ),
    "dqn": Row(Entry("tfrl", "dqn"), [Rival(Entry("sb3", "dqn"), floor=2, aim=4)]),
}
