env:
  id: CartPole-v1
  count: 8
algorithm:
  name: a3c
  actors: 2
  rollout_steps: 10
  entropy_weight: 0
  gae_lambda: 1
network:
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 1e-3
  clip_norm: 40
  decay: 0.999
  momentum: 0.9
run:
  steps: 200_000
  eval_episodes: 20
