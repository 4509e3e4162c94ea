env:
  id: Acrobot-v1
  backend: graph
algorithm:
  name: a2c
  rollout_steps: 8
  entropy_weight: 0
optimizer:
  learning_rate: 1e-3
  schedule: linear
run:
  steps: 499_000
  eval_episodes: 50
