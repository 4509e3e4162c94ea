env:
  id: CartPole-v1
  count: 16
algorithm:
  name: a2c
  rollout_steps: 8
  entropy_weight: 0
  gae_lambda: 1
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 1e-3
  name: rmsprop
run:
  steps: 100_000
  eval_episodes: 20
