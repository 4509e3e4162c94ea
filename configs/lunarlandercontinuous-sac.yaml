env:
  id: LunarLanderContinuous-v3
algorithm:
  name: sac
  rollout_steps: 32
  warmup_steps: 10_000
  tau: 0.01
optimizer:
  learning_rate: 7e-4
  schedule: linear
run:
  steps: 500_000
