env:
  id: CartPole-v1
  count: 8
algorithm:
  name: ppo
  rollout_steps: 32
  minibatches: 1
  epochs: 20
  gamma: 0.98
  gae_lambda: 0.8
  recompute_advantages: false
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 1e-3
run:
  steps: 60_000
  eval_episodes: 20
