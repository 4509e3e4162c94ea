env:
  id: Acrobot-v1
  backend: graph
algorithm:
  name: ppo
  epochs: 8
  minibatches: 16
  gamma: 0.995
  gae_lambda: 0.9
  entropy_weight: 0.01
  recompute_advantages: false
  critic_learning_rate: null
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 2e-3
run:
  steps: 995_000
  eval_episodes: 50
