# Paths are relative to the working directory, so train from the root of the checkout.
env:
  id: examples/dispatch.py:Dispatch
algorithm:
  name: ppo
  gamma: 0  # a choice has no effect on later rounds
  rollout_steps: 32
  epochs: 4
  gae_lambda: 0.95
  recompute_advantages: false
network:
  torso:
    examples/attention.py:EntityAttention: {entities: calls, present: present}
  normalize_observations: false  # statistics by position would tie a call to its place in the list
  activation: tanh
  layer_norm: false
optimizer:
  learning_rate: 3e-3
run:
  steps: 50_000
  eval_episodes: 30
