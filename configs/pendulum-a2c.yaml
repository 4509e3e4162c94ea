env:
  id: Pendulum-v1
  backend: graph
algorithm:
  name: a2c
  rollout_steps: 8
  gamma: 0.95
  entropy_weight: 0.002
run:
  steps: 999_000
  eval_episodes: 50
