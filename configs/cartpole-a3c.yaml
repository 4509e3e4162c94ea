env:
  id: CartPole-v1
  count: 8
algorithm:
  name: a3c
  actors: 2
run:
  steps: 200_000
  eval_episodes: 20
