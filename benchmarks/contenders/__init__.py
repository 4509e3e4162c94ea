"""One module a contender, each with `train(workload, stopwatch)`.

No virtualenv can import them all, so they are listed here by name.
"""

from typing import NamedTuple


class Contender(NamedTuple):
    title: str
    module: str
    is_peer: bool  # whether it runs in the peers' virtualenv


CONTENDERS = {
    "tfrl": Contender("tfrl", "tfrl", is_peer=False),
    "envs-alone": Contender("the envs alone", "envs_alone", is_peer=False),
    "sb3": Contender("Stable-Baselines3", "sb3", is_peer=True),
    "sb3-contrib": Contender("sb3-contrib", "sb3_contrib", is_peer=True),
    "sbx": Contender("SBX", "sbx", is_peer=True),
    "rejax": Contender("rejax", "rejax", is_peer=True),
}
