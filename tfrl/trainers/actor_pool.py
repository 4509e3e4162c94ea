"""A thread for each actor, which feeds it weights and hands on what it delivers."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrl.envs.calls import EnvCall
from tfrl.metrics import HostMetrics, Sums
from tfrl.planning.plan import Plan
from tfrl.trainers.actor import Actor, ActorOutput, LocalActor, Weights
from tfrl.types import State

_CLOSE_SECONDS = 3.0


class ActorPool:
    """Actors pull `weights`, which need no lock since swapping one reference is atomic.

    `deliver` runs on the actor's thread, and may block through `wait_for`.
    """

    def __init__(
        self,
        plan: Plan,
        start: int,
        weights: Weights,
        metrics: HostMetrics,
        deliver: Callable[[ActorOutput], None],
        *,
        sends_gradients: bool = False,
        pull_every: int = 1,
    ) -> None:
        self.weights, self._metrics = weights, metrics
        self._deliver, self._pull_every = deliver, pull_every
        self.changed, self._stopping = threading.Condition(), False
        self._failure: BaseException | None = None

        with contextlib.ExitStack() as stack:
            make: Callable[[Plan, bool, int, int], Actor] = LocalActor
            if plan.config.run.cluster:
                from tfrl.trainers.ray import Cluster

                make = stack.enter_context(contextlib.closing(Cluster(plan))).make_actor
            self._actors = [
                stack.enter_context(contextlib.closing(make(plan, sends_gradients, start, index)))
                for index in range(plan.config.algorithm.actor_count)
            ]
            self._close_all = stack.pop_all().close
        self._threads = [
            threading.Thread(target=self._drive, args=[actor], name="tfrl-actor", daemon=True)
            for actor in self._actors
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def publish(self, vector: np.ndarray) -> None:
        self.weights = Weights(self.weights.version + 1, vector, self.weights.calls)

    def log_lag(self, output: ActorOutput) -> None:
        self._metrics.add({"actors/policy_lag": self.weights.version - output.version})

    def wait_for(self, is_ready: Callable[[], object]) -> bool:
        """Wait while holding `changed`, and say whether the pool is still running."""
        self.changed.wait_for(lambda: self._stopping or is_ready())
        return not self._stopping

    def call_envs(self, call: EnvCall) -> list[Any]:
        """It travels with the weights, so each actor makes it before its next rollout on them."""
        self.weights = self.weights._replace(calls=(*self.weights.calls, call))
        return []

    def state(self) -> State:
        return {"calls": self.weights.calls}  # the actors' envs are not saved

    def restore(self, state: State) -> bool:
        for call in state.get("calls", ()):
            self.call_envs(EnvCall(*call))
        return False

    def take_episodes(self) -> Sums:
        if self._failure is not None:
            raise self._failure
        return {}  # the actors' threads add them to the metrics

    def close(self) -> None:
        with self.changed:
            self._stopping = True
            self.changed.notify_all()
        for actor in self._actors:
            actor.interrupt()
        self._join()
        self._close_all()  # this ends workers that hang, and so frees their threads
        self._join()

    def _join(self) -> None:
        deadline = time.monotonic() + _CLOSE_SECONDS
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(max(deadline - time.monotonic(), 0))

    def _drive(self, actor: Actor) -> None:
        try:
            for turn in itertools.count():
                if self._stopping:
                    return
                if turn % self._pull_every == 0:
                    weights = self.weights
                output = actor.work(weights)
                self._metrics.merge(output.episodes)
                ready = time.perf_counter()
                self._deliver(output)
                self._metrics.add_seconds(
                    actor_collecting=output.seconds, actor_waiting=time.perf_counter() - ready
                )
        except BaseException as error:
            if not self._stopping:
                self._failure = self._failure or error
