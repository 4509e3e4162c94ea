# Each episode's return is paid on its last step. The paper's settings learn to stand still. Held
# noise, a short horizon and fewer best episodes find hopping first.
env:
  id: Hopper-v5
  delay_rewards: true
algorithm:
  name: silcr
  gamma: 0.95
  held_noise_steps: 3
  target_entropy: -1.5
  expert_buffer_size: 10_000
  policy_delay: 2
  rollout_steps: 32
  updates_per_step: 0.5
network:
  hidden: [64, 64]
  layer_norm: true
optimizer:
  learning_rate: 1e-3
run:
  steps: 500_000
  eval_every: 20_000
