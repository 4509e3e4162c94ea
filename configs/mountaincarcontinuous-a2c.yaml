# Noise on each action seldom reaches the flag. Noise on the weights lasts a rollout, and does.
env:
  id: MountainCarContinuous-v0
  backend: graph
  count: 4
algorithm:
  name: a2c
  rollout_steps: 100
  entropy_weight: 0
network:
  noisy: true
run:
  steps: 99_000
