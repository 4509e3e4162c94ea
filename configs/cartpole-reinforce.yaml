env:
  id: CartPole-v1
algorithm:
  name: reinforce
optimizer:
  learning_rate: 1e-2
run:
  steps: 200_000
  eval_episodes: 20
