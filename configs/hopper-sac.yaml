env:
  id: Hopper-v5
algorithm:
  name: sac
  rollout_steps: 32
  warmup_steps: 5_000
  n_steps: 3
optimizer:
  schedule: linear
run:
  steps: 200_000
