env:
  id: Pendulum-v1
algorithm:
  name: sac
  normalize_rewards: false
  rollout_steps: 32
  warmup_steps: 500
  gamma: 0.98
  tau: 0.01
network:
  normalize_observations: false
  hidden: [64, 64]
optimizer:
  learning_rate: 2e-3
run:
  steps: 19_900
  eval_episodes: 20
