"""A thread for each actor, which feeds it weights and hands on what it delivers."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable

from tfrl.config.algorithms import AsynchronousSettings, ImpalaSettings
from tfrl.envs.steps import Episodes
from tfrl.planning.plan import Plan
from tfrl.trainers.actor import Actor, ActorOutput, Working
from tfrl.trainers.metrics import HostMetrics, Sums
from tfrl.trainers.weights import ParameterStore
from tfrl.types import State

_CLOSE_SECONDS = 3.0


class ActorPool:
    """`deliver` runs on the actor's thread, and may block until `stopping` is set."""

    def __init__(
        self, plan: Plan, start: int, store: ParameterStore, deliver: Callable[[ActorOutput], None]
    ) -> None:
        settings = plan.config.algorithm
        assert isinstance(settings, AsynchronousSettings)
        self.measures = HostMetrics()
        self.stopping = threading.Event()
        self.failure: BaseException | None = None
        self._store, self._deliver = store, deliver
        self._pull_every = settings.pull_every if isinstance(settings, ImpalaSettings) else 1
        self._episodes, self._episodes_lock = Episodes(), threading.Lock()

        with contextlib.ExitStack() as stack:
            make: Callable[[int, int], Working] = functools.partial(Actor, plan)
            if plan.config.run.cluster:
                from tfrl.trainers.ray import Cluster

                make = stack.enter_context(contextlib.closing(Cluster(plan))).make_actor
            self._actors = [
                stack.enter_context(contextlib.closing(make(start, index)))
                for index in range(settings.actors)
            ]
            self._close_all = stack.pop_all().close
        self._threads = [
            threading.Thread(target=self._drive, args=[actor], name="tfrl-actor", daemon=True)
            for actor in self._actors
        ]
        for thread in self._threads:
            thread.start()

    def take_episodes(self) -> Episodes:
        if self.failure is not None:
            raise self.failure
        with self._episodes_lock:
            episodes, self._episodes = self._episodes, Episodes()
        return episodes

    def close(self) -> None:
        self.stopping.set()
        for actor in self._actors:
            actor.interrupt()
        self._join()
        self._close_all()  # this ends workers that hang, and so frees their threads
        self._join()

    def _join(self) -> None:
        deadline = time.monotonic() + _CLOSE_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _drive(self, actor: Working) -> None:
        try:
            while not self.stopping.is_set():
                published = self._store.newest
                for _ in range(self._pull_every):
                    output = actor.work(published)
                    with self._episodes_lock:
                        self._episodes.merge(output.episodes)
                    ready = time.perf_counter()
                    self._deliver(output)
                    self.measures.add_seconds(
                        actor_collecting=output.seconds, actor_waiting=time.perf_counter() - ready
                    )
                    if self.stopping.is_set():
                        break
        except BaseException as error:
            if not self.stopping.is_set():
                self.failure = error
                self.stopping.set()


class ActorTrainer:
    """The half of a `Trainer` that is the same wherever actors play. Their envs are not saved."""

    _pool: ActorPool

    def take_episodes(self) -> Episodes:
        return self._pool.take_episodes()

    def take_measures(self) -> Sums:
        return self._pool.measures.take()

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> bool:
        return False
