env:
  id: LunarLander-v3
algorithm:
  name: ppo
  rollout_steps: 256
  epochs: 8
  minibatches: 16
  gamma: 0.995
  gae_lambda: 0.95
  entropy_weight: 0.005
optimizer:
  learning_rate: 1e-3
  schedule: linear
run:
  steps: 750_000
  eval_episodes: 20
