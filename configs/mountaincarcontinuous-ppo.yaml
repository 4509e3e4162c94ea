# Noise on each action seldom reaches the flag. Noise on the weights lasts a rollout, and does.
env:
  id: MountainCarContinuous-v0
  backend: graph
  count: 1
algorithm:
  name: ppo
  rollout_steps: 256
  minibatches: 1
  gamma: 0.995
  recompute_advantages: false
network:
  noisy: true
  log_std_init: 0
  layer_norm: false
optimizer:
  learning_rate: 1e-3
  schedule: constant
run:
  steps: 19_700
