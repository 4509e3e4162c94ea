env:
  id: Acrobot-v1
  backend: graph
algorithm:
  name: ppo
  rollout_steps: 256
  epochs: 4
  minibatches: 16
  gae_lambda: 0.94
optimizer:
  learning_rate: 1e-3
  schedule: linear
run:
  steps: 1_000_000
  eval_episodes: 50
