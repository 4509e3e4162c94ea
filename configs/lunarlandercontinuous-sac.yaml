env:
  id: LunarLanderContinuous-v3
algorithm:
  name: sac
  n_steps: 3
  rollout_steps: 32
optimizer:
  schedule: linear
run:
  steps: 99_900
  eval_episodes: 30
