env:
  id: CartPole-v1
algorithm:
  name: reinforce
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 1e-2
run:
  steps: 200_000
  eval_episodes: 20
