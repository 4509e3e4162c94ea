env:
  id: CartPole-v1
  count: 4
algorithm:
  name: reinforce
optimizer:
  learning_rate: 1e-2
  schedule: linear
run:
  steps: 200_000
  eval_episodes: 20
