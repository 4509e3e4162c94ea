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
  gae_lambda: 0.9
  entropy_weight: 0
network:
  hidden: [64]
  memory: lstm
  memory_size: 32
  log_std_init: -0.5
  layer_norm: false
  activation: tanh
optimizer:
  learning_rate: 2e-3
  clip_norm: 1
  decay: 0.999
  momentum: 0.9
run:
  steps: 400_000
  eval_episodes: 20
