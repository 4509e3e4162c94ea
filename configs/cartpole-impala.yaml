env:
  id: CartPole-v1
  count: 16
algorithm:
  name: impala
  actors: 2
  batch_size: 16
  gae_lambda: 0.95
  rollout_steps: 20
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 1e-3
  decay: 0.999
  momentum: 0.9
run:
  steps: 200_000
  eval_episodes: 20
