env:
  id: MountainCar-v0
  backend: graph
algorithm:
  name: ppo
  rollout_steps: 64
  epochs: 4
  minibatches: 4
  gae_lambda: 0.9
  entropy_weight: 0.01
  recompute_advantages: false
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 2e-3
run:
  steps: 998_000
  eval_episodes: 50
