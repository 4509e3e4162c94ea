env:
  id: CartPole-v1
  count: 16
algorithm:
  name: impala
  actors: 2
  batch_size: 16
run:
  steps: 200_000
  eval_episodes: 20
