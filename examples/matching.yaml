# Paths are relative to the working directory, so train from the root of the checkout.
env:
  id: examples/matching.py:Matching
  count: 16
algorithm:
  name: a3c
  actors: 2
  rollout_steps: 10
  gamma: 0.95
  gae_lambda: 0.8
  entropy_weight: 0.05
network:
  encoder:
    matching: examples/matching.py:matching_encoder
  hidden: [64]
  memory: lstm
  memory_size: 32
  previous_action: true
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 3e-3
  clip_norm: 40
  decay: 0.999
  momentum: 0.9
run:
  steps: 200_000
  eval_episodes: 100
