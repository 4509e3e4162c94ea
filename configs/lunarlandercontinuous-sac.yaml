# With a shorter horizon, some seeds settle for hovering.
env:
  id: LunarLanderContinuous-v3
algorithm:
  name: sac
  gamma: 0.995
  n_steps: 3
  warmup_steps: 5_000
  rollout_steps: 32
optimizer:
  schedule: linear
run:
  steps: 250_000
  eval_episodes: 50
