env:
  id: LunarLander-v3
algorithm:
  name: ppo
  rollout_steps: 256
  epochs: 8
  minibatches: 16
  entropy_weight: 0.005
  recompute_advantages: false
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 1e-3
run:
  steps: 750_000
  eval_episodes: 20
