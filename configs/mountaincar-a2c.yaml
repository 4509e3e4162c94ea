env:
  id: MountainCar-v0
  backend: graph
algorithm:
  name: a2c
  entropy_weight: 0.003
  rollout_steps: 5
  gae_lambda: 1
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 2e-3
  name: rmsprop
run:
  steps: 999_000
  eval_episodes: 50
