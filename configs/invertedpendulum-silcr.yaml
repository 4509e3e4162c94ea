# Each episode's return is paid on its last step.
env:
  id: InvertedPendulum-v5
  delay_rewards: true
algorithm:
  name: silcr
  rollout_steps: 32
  warmup_steps: 2_000
  expert_buffer_size: 2_000
network:
  normalize_observations: false
  hidden: [64, 64]
optimizer:
  learning_rate: 1e-3
run:
  steps: 49_900
  eval_every: 2_500
