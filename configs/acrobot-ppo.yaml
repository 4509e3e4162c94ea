env:
  id: Acrobot-v1
  backend: graph
algorithm:
  name: ppo
  rollout_steps: 256
  epochs: 8
  minibatches: 16
  gamma: 0.995
  gae_lambda: 0.9
  entropy_weight: 0.01
optimizer:
  learning_rate: 2e-3
  schedule: linear
run:
  steps: 995_000
  eval_episodes: 50
