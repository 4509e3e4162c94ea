env:
  id: CartPole-v1
  count: 16
algorithm:
  name: impala
  actors: 2
  batch_size: 16
  entropy_weight: 0.001
optimizer:
  name: adam
  learning_rate: 2e-3
  epsilon: 1e-5
run:
  steps: 250_000
  eval_episodes: 20
