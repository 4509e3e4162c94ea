env:
  id: Pendulum-v1
  backend: graph
algorithm:
  name: ppo
  gamma: 0.95
  gae_lambda: 0.9
  recompute_advantages: false
network:
  log_std_init: -0.5
  layer_norm: false
optimizer:
  learning_rate: 2e-3
run:
  steps: 100_000
  eval_episodes: 20
