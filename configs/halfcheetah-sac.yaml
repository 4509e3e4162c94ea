env:
  id: HalfCheetah-v5
algorithm:
  name: sac
  rollout_steps: 32
  warmup_steps: 5_000
run:
  steps: 300_000
