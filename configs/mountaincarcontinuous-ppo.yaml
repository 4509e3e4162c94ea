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
network:
  noisy: true
  sigma_init: 1
optimizer:
  learning_rate: 1e-3
run:
  steps: 19_700
