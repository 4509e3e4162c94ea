# Short rollouts and discounts learn to hover. These reach as far as the landing.
env:
  id: LunarLander-v3
algorithm:
  name: a2c
  rollout_steps: 64
  gamma: 0.997
  gae_lambda: 0.98
network:
  hidden: [128, 128]
  layer_norm: false
optimizer:
  learning_rate: 4e-3
run:
  steps: 199_700
  eval_episodes: 20
