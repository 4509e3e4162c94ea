env:
  id: CartPole-v1
algorithm:
  name: sac
  normalize_rewards: false
  rollout_steps: 32
  batch_size: 128
  updates_per_step: 0.25
  tau: 0.03
  initial_temperature: 0.2
network:
  hidden: [64, 64]
optimizer:
  learning_rate: 1e-3
run:
  steps: 40_000
  eval_episodes: 20
