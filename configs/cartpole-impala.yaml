env:
  id: CartPole-v1
  count: 16
algorithm:
  name: impala
  actors: 2
  batch_size: 16
  gae_lambda: 0.95
  entropy_weight: 0.01
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 1e-3
run:
  steps: 200_000
  eval_episodes: 20
