"""What the training loop needs of each way of feeding the update."""

from collections.abc import Callable
from typing import Any, Protocol

from tfrl.config.sections import RunSettings
from tfrl.data.rollout import Rollout
from tfrl.envs.calls import EnvCall
from tfrl.graphs import graph_function
from tfrl.learning.agent import Agent
from tfrl.metrics import Sums
from tfrl.types import State, Tensors

# A call of `advance` should last about this long, so that signals and timers are heard.
SECONDS_PER_CALL = 0.25


class Source(Protocol):
    """Where a trainer's experience comes from. Its state is all that is not the agent's."""

    def take_episodes(self) -> Sums:
        """The episodes that ended since the last call. This raises any failure of the envs."""

    def call_envs(self, call: EnvCall) -> list[Any]:
        """Each env's result, where the call can be made at once."""

    def state(self) -> State: ...

    def restore(self, state: State) -> bool:
        """Whether training continues exactly as it would have."""

    def close(self) -> None: ...


class Trainer(Protocol):
    """Made from a plan, an agent, the `HostMetrics` to add to, and the step to start from."""

    @property
    def source(self) -> Source: ...

    def prepare(self) -> None:
        """Trace the update or start the actors, so that a fault shows before the run is saved."""

    def advance(self, until_steps: int) -> None:
        """Train up to the first update at or after `until_steps`, or return sooner."""


def compiled_update(agent: Agent, settings: RunSettings) -> Callable[[Rollout], Tensors]:
    """`agent.learn` as a graph function, which then gives `agent.outcome()`."""

    def learn(rollout: Rollout) -> Tensors:
        agent.learn(rollout)
        return agent.outcome()

    return graph_function(learn, jit=settings.is_one_program)
