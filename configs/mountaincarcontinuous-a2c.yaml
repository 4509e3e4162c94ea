# Noise on each action seldom reaches the flag. Noise on the weights lasts a rollout, and does.
env:
  id: MountainCarContinuous-v0
  backend: graph
algorithm:
  name: a2c
  rollout_steps: 100
  entropy_weight: 0
  gae_lambda: 1
network:
  noisy: true
  log_std_init: 0
  layer_norm: false
  activation: tanh
optimizer:
  name: rmsprop
  learning_rate: 7e-4
  schedule: constant
run:
  steps: 99_000
