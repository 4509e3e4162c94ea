# The paper's settings, with each episode's return paid on its last step.
env:
  id: Hopper-v5
  delay_rewards: true
algorithm:
  name: silcr
  rollout_steps: 32
network:
  normalize_observations: false
run:
  steps: 1_000_000
  eval_every: 20_000
