# Random actions seldom reach the flag, so the warm-up is long.
env:
  id: MountainCarContinuous-v0
  backend: graph
  count: 16
algorithm:
  name: sac
  rollout_steps: 8
  warmup_steps: 100_000
  updates_per_step: 0.25
  gamma: 0.995
  tau: 0.03
  initial_temperature: 0.1
  prioritized: true
network:
  hidden: [64, 64]
  normalize_observations: true
optimizer:
  learning_rate: 1e-3
run:
  steps: 200_000
