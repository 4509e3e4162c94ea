# A recurrent A3C with continuous actions.
env:
  id: Pendulum-v1
  backend: graph
  count: 16
algorithm:
  name: a3c
  actors: 2
  rollout_steps: 10
  gamma: 0.95
  entropy_weight: 0
network:
  hidden: [64]
  memory: lstm
  memory_size: 32
run:
  steps: 400_000
  eval_episodes: 20
