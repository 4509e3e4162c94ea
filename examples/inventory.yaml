# The path is relative to the working directory, so train from the root of the checkout.
env:
  id: examples/inventory.py:Inventory
  count: 32
algorithm:
  name: ppo
  rollout_steps: 28
  epochs: 4
  minibatches: 2
  gamma: 0.95
  gae_lambda: 0.85
  entropy_weight: 0.003
  recompute_advantages: false
network:
  hidden: [64]
  shared: true
  memory: gru
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 3e-3
run:
  steps: 400_000
  eval_episodes: 50
