"""Trains on a Ray cluster of two nodes, losing an actor and then a node. Prints what happened."""

import contextlib
import json
import sys

import gymnasium as gym
import psutil

import tfrl
from benchmarks.local_cluster import kill_node, local_cluster
from tfrl.config.loading import parse_assignments


def cartpole(ballast):
    """The nodes can import this only if tfrl sends them this module."""
    return gym.make("CartPole-v1")


def actors_on(node):
    found = []
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in node.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] * ("ray::_HostedActor" in " ".join(process.cmdline()))
    return found


def main(preset, out, *assignments):
    overrides, losses = parse_assignments(assignments), []
    with local_cluster([2, 2]) as cluster:
        head, other = cluster.nodes

        def sabotage(progress):
            share = progress.steps / progress.total_steps
            if not losses and share > 0.1 and (victims := actors_on(head) + actors_on(other)):
                victims[0].kill()
                losses.append("actor")
            elif losses == ["actor"] and share > 0.4 and actors_on(other):
                kill_node(other)
                losses.append("node")

        overrides["run.cluster"] = cluster.address
        overrides["env.kwargs.ballast"] = "x" * 150_000  # as large as the spaces of an image env
        env = f"{__spec__.name}:cartpole"
        run = tfrl.train(preset, env=env, out=out, overrides=overrides, callbacks=[sabotage])
    score = tfrl.evaluate(tfrl.load(run.path / "saved_model"), "CartPole-v1", 100, seed=10_000)
    print(json.dumps({"losses": losses, "score": score.mean_return} | run.summary))


if __name__ == "__main__":
    main(*sys.argv[1:])
