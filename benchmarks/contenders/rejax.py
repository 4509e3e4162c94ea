"""rejax's PPO on gymnax's env: one jitted program, without its evaluation."""

import jax
import rejax

from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import PPO


def train(workload: PPO, stopwatch: Stopwatch) -> None:
    algorithm = build(workload)
    # It returns to Python as seldom as tfrl does.
    iterations = workload.log_every // algorithm.iteration_size

    @jax.jit
    def advance(state: object) -> object:
        return jax.lax.fori_loop(0, iterations, lambda _, s: algorithm.train_iteration(s), state)

    state = algorithm.init_state(jax.random.PRNGKey(0))
    while stopwatch.tick(int(state.global_step)):
        state = jax.block_until_ready(advance(state))


def build(workload: PPO) -> rejax.PPO:
    """Its actor and critic are always separate networks, each with the layers given."""
    return rejax.PPO.create(
        env=workload.env,
        agent_kwargs={"hidden_layer_sizes": workload.hidden, "activation": workload.activation},
        num_envs=workload.envs,
        num_steps=workload.rollout_steps,
        num_epochs=workload.epochs,
        num_minibatches=workload.minibatches,
        learning_rate=workload.learning_rate,
        max_grad_norm=workload.clip_norm,
        gamma=workload.gamma,
        gae_lambda=workload.gae_lambda,
        clip_eps=workload.clip_range,
        ent_coef=workload.entropy_weight,
        vf_coef=workload.value_weight,
    )
