env:
  id: LunarLanderContinuous-v3
algorithm:
  name: sac
  normalize_rewards: false
  rollout_steps: 32
  warmup_steps: 10_000
  tau: 0.01
network:
  normalize_observations: false
optimizer:
  learning_rate: 7e-4
  schedule: linear
run:
  steps: 500_000
