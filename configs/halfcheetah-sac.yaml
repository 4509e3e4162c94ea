env:
  id: HalfCheetah-v5
algorithm:
  name: sac
  normalize_rewards: false
  rollout_steps: 32
  warmup_steps: 10_000
network:
  normalize_observations: false
run:
  steps: 1_000_000
  eval_every: 20_000
