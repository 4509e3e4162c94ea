env:
  id: MountainCar-v0
  backend: graph
algorithm:
  name: a2c
  rollout_steps: 5
  entropy_weight: 0.003
run:
  steps: 999_000
  eval_episodes: 50
