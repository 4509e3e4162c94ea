env:
  id: Pendulum-v1
  backend: graph
algorithm:
  name: ppo
  rollout_steps: 64
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.9
network:
  log_std_init: -0.5
optimizer:
  learning_rate: 2e-3
  schedule: linear
run:
  steps: 100_000
  eval_episodes: 20
