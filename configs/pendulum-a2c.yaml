env:
  id: Pendulum-v1
  backend: graph
algorithm:
  name: a2c
  rollout_steps: 8
  gamma: 0.95
  gae_lambda: 0.9
  entropy_weight: 0.002
network:
  log_std_init: -0.5
  layer_norm: false
optimizer:
  learning_rate: 2e-3
  name: rmsprop
run:
  steps: 999_000
  eval_episodes: 50
