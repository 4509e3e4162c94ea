env:
  id: Hopper-v5
algorithm:
  name: sac
  rollout_steps: 32
  warmup_steps: 10_000
run:
  steps: 1_000_000
  eval_every: 20_000
