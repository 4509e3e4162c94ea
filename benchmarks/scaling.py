"""How IMPALA's rate grows with its actors, on threads and on Ray, and what one learner can take.

The env waits 10 ms in each step, so actors need almost no CPU and a small machine shows what the
transport allows. The learner's own rate is that of its update on one batch, over and over.
"""

import argparse
import json
import sys
import tempfile

import tfrl
from benchmarks.local_cluster import local_cluster, loopback_only
from benchmarks.markdown import table
from benchmarks.processes import run
from benchmarks.stopwatch import Stopwatch

_ACTORS = (1, 8)


def actors_rate(actors: int, cluster: str | None, seconds: float) -> float:
    wait = {"shortest_seconds": 0.01, "longest_seconds": 0.01}
    config = {
        "env": {"id": "benchmarks.envs:Waiting", "kwargs": wait, "count": 1},
        "algorithm": {"name": "impala", "actors": actors, "batch_size": 4, "rollout_steps": 20},
        "run": {"steps": 10**9, "log_every": 70, "eval_episodes": 0, "cluster": cluster},
    }
    # Actors on Ray start one by one, each importing TensorFlow.
    stopwatch = Stopwatch(seconds, warmup_steps=700 * actors if cluster and actors > 1 else 0)
    with tempfile.TemporaryDirectory() as out:
        tfrl.train(config, out=out, callbacks=[lambda progress: stopwatch.tick(progress.steps)])
    return stopwatch.rate()


def learner_rate(preset: str, seconds: float) -> dict[str, float]:
    from tfrl.config.loading import load_config
    from tfrl.planning.plan import make_plan
    from tfrl.trainers import devices

    config = load_config(preset, {"algorithm.rollout_steps": 20})
    plan = make_plan(load_config(config, {"env.count": config.algorithm.batch_size}))
    devices.start_for(plan.config, plan.facts.spaces)
    plan.config = devices.place(plan.config, plan.facts.spaces)

    import tensorflow as tf

    from tfrl.data.exploration import Explorer
    from tfrl.learning.agent import Agent
    from tfrl.trainers.actor import flatten
    from tfrl.trainers.environments import open_collector
    from tfrl.trainers.trainer import compiled_update
    from tfrl.variables import named_variables

    agent = Agent(plan.config, plan.facts.spaces)
    batch = open_collector(plan, Explorer(plan.config, agent.policy), 0).collect()
    batch = tf.nest.map_structure(tf.constant, batch)
    learn = compiled_update(agent, plan.config.run)
    publish = tf.function(lambda: flatten(named_variables(agent.policy).values()))
    stopwatch, steps = Stopwatch(seconds), 0
    while stopwatch.tick(steps):
        learn(batch)
        weights = publish().numpy()
        steps += int(tf.size(batch.valid))
    unroll_bytes = sum(x.numpy().nbytes for x in tf.nest.flatten(batch)) / batch.valid.shape[1]
    return {"rate": stopwatch.rate(), "unroll_bytes": unroll_bytes, "weight_bytes": weights.nbytes}


def measure(part: str, seconds: float) -> object:
    if part == "threads":  # the larger first, since the first run sizes TensorFlow's thread pool
        return [actors_rate(n, None, seconds) for n in reversed(_ACTORS)][::-1]
    if part == "ray":
        with local_cluster([4, 4]) as cluster:
            return [actors_rate(n, cluster.address, seconds) for n in _ACTORS]
    return learner_rate(part, seconds)


def in_own_process(part: str, seconds: float) -> object:
    command = [sys.executable, "-m", __spec__.name, "--part", part, "--seconds", str(seconds)]
    return run(loopback_only(command)).report


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--part", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part:
        print(json.dumps(measure(options.part, options.seconds)))
        return

    rates = {part: in_own_process(part, options.seconds) for part in ("threads", "ray")}
    rows = [
        [k, f"{one:.0f}", f"{many:.0f}", f"{many / one:.1f}"] for k, (one, many) in rates.items()
    ]
    print(table(["Actors on", "1 actor, steps/s", "8 actors, steps/s", "Ratio"], rows), end="\n\n")
    rows = [
        [preset, *(f"{value:,.0f}" for value in in_own_process(preset, options.seconds).values())]
        for preset in ("cartpole-impala", "pong-impala")
    ]
    print(table(["Learner", "Steps/s", "Bytes an unroll", "Bytes of weights"], rows))


if __name__ == "__main__":
    main()
