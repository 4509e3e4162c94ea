env:
  id: CartPole-v1
  count: 8
algorithm:
  name: a3c
  actors: 2
  rollout_steps: 10
  entropy_weight: 0
optimizer:
  learning_rate: 1e-3
  schedule: linear
run:
  steps: 200_000
  eval_episodes: 20
