# With a shorter horizon, some seeds settle for hovering.
env:
  id: LunarLanderContinuous-v3
algorithm:
  name: sac
  gamma: 0.997
  n_steps: 5
  target_entropy: -2
  warmup_steps: 5_000
  rollout_steps: 32
optimizer:
  schedule: linear
run:
  steps: 99_900
  eval_episodes: 30
