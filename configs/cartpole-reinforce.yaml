env:
  id: CartPole-v1
algorithm:
  name: reinforce
optimizer:
  learning_rate: 5e-3
  schedule: linear
run:
  steps: 300_000
  eval_episodes: 20
