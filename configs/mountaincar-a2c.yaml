env:
  id: MountainCar-v0
  backend: graph
algorithm:
  name: a2c
  entropy_weight: 0.003
optimizer:
  learning_rate: 2e-3
  schedule: linear
run:
  steps: 999_000
  eval_episodes: 50
