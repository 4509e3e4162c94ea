"""Actors on an existing Ray cluster. tfrl joins the address it is given, and starts no head."""

import dataclasses
import logging
import os
import secrets
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray

from tfrl.config.loading import load_config
from tfrl.errors import InputError, RunError
from tfrl.planning.plan import Plan
from tfrl.runtime import NO_GPU, keep_to_cores
from tfrl.trainers import devices, shipping

if TYPE_CHECKING:
    from tfrl.trainers.actor import ActorOutput, Weights

log = logging.getLogger("tfrl")

_JOIN_SECONDS = 15


class Cluster:
    def __init__(self, plan: Plan) -> None:
        self._stored: tuple[int, Any] = (-1, None)
        self._storing = threading.Lock()
        with tempfile.TemporaryDirectory() as folder:
            _join(str(plan.config.run.cluster), shipping.runtime_env(Path(folder)))
        # Ray keeps no large argument for a restart, unless a reference to it is held.
        self._plan = ray.put(
            dataclasses.replace(plan, eval_factory=plan.factory, parent=None, spare_env=None)
        )
        actors, cpus = plan.config.algorithm.actor_count, ray.cluster_resources().get("CPU", 0)
        if cpus < actors:
            log.warning(f"The cluster has {cpus:g} CPUs for {actors} actors. The rest will wait.")

    def make_actor(
        self, plan: Plan, sends_gradients: bool, start: int, index: int
    ) -> "RemoteActor":
        hosted = ray.remote(_HostedActor).options(
            num_cpus=1,
            max_restarts=plan.config.env.max_restarts,
            max_task_retries=-1,
            scheduling_strategy="SPREAD",
        )
        return RemoteActor(self, hosted.remote(self._plan, sends_gradients, start, index), index)

    def reference_to(self, weights: "Weights") -> Any:
        """Each version enters the object store once, however many actors pull it."""
        with self._storing:
            if weights.version > self._stored[0]:
                self._stored = weights.version, ray.put(weights)
            return self._stored[1]

    def close(self) -> None:
        ray.shutdown()


class RemoteActor:
    """Stands in for an actor on the cluster. Ray repeats a call whose process or node was lost."""

    def __init__(self, cluster: Cluster, handle: Any, index: int) -> None:
        self._cluster, self._handle, self._index = cluster, handle, index
        self._interrupted = False
        self._weights: tuple[int, Any] = (-1, None)

    def work(self, weights: "Weights") -> "ActorOutput":
        if weights.version != self._weights[0]:
            self._weights = weights.version, self._cluster.reference_to(weights)
        pending = self._handle.work.remote(self._weights[1])
        while not ray.wait([pending], timeout=0.5)[0]:
            if self._interrupted:
                raise InterruptedError("the run is stopping")
        try:
            output, was_restarted = ray.get(pending)
        except ray.exceptions.RayError as error:
            raise RunError(f"Actor {self._index} failed on the cluster: {error}") from None
        if was_restarted:
            log.warning(f"Actor {self._index} was lost and has been restarted, with new episodes.")
        return output

    def interrupt(self) -> None:
        self._interrupted = True

    def close(self) -> None:
        self._handle.close.remote()


class _HostedActor:
    """Runs in a Ray worker, and starts TensorFlow there as a run of its own would."""

    def __init__(self, plan: Plan, sends_gradients: bool, start: int, index: int) -> None:
        os.environ.update(NO_GPU, TF_NUM_INTEROP_THREADS="1")
        keep_to_cores(1)
        devices.start_for(load_config(plan.config, {"run.device": "cpu"}), plan.facts.spaces)
        from tfrl.trainers.actor import LocalActor

        self._was_restarted = ray.get_runtime_context().was_current_actor_reconstructed
        # Ray repeats the arguments, which would repeat the episodes that were played before.
        start = secrets.randbits(31) if self._was_restarted else start
        self._actor = LocalActor(plan, sends_gradients, start, index)

    def work(self, weights: "Weights") -> tuple["ActorOutput", bool]:
        was_restarted, self._was_restarted = self._was_restarted, False
        return self._actor.work(weights), was_restarted

    def close(self) -> None:
        self._actor.close()


def _join(address: str, runtime_env: dict[str, Any]) -> None:
    if ray.is_initialized():
        raise InputError("This process has joined Ray already. Leave that to run.cluster.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Ray's own handler would answer SIGTERM with a stack dump.
    os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")
    joined: Future[None] = Future()

    def join() -> None:
        try:
            ray.init(
                address, runtime_env=runtime_env, logging_level=logging.ERROR, log_to_driver=False
            )
            joined.set_result(None)
        except Exception as error:
            joined.set_exception(error)

    # On a thread, Ray's retries can be given up on, and it leaves the signal handlers alone.
    threading.Thread(target=join, daemon=True).start()
    try:
        joined.result(_JOIN_SECONDS)
    except Exception as error:
        raise InputError(
            f"Cannot join a Ray cluster at {address}: {str(error) or 'it did not answer'}. "
            "Run tfrl on a machine that is one of its nodes."
        ) from error
