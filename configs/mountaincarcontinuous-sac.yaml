# Random actions take thousands of steps to reach the flag, so training episodes and the warm-up
# are long. Evaluation keeps the env's own limit.
env:
  id: MountainCarContinuous-v0
  backend: graph
  count: 8
  max_episode_steps: 20_000
algorithm:
  name: sac
  normalize_rewards: false
  rollout_steps: 8
  warmup_steps: 300_000
  updates_per_step: 0.25
  gamma: 0.995
  tau: 0.03
  initial_temperature: 0.1
  prioritized: true
network:
  hidden: [64, 64]
optimizer:
  learning_rate: 1e-3
run:
  steps: 380_000
  eval_max_steps: 999
