env:
  id: MountainCar-v0
  backend: graph
algorithm:
  name: ppo
  rollout_steps: 64
  entropy_weight: 0.01
run:
  steps: 998_000
  eval_episodes: 50
