env:
  id: CartPole-v1
algorithm:
  name: a2c
run:
  steps: 100_000
  eval_episodes: 20
