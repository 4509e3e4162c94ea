# A starting point: this has not been shown to learn.
# The paper's settings. Its clip of 40 is for a loss summed over 640 steps.
env:
  id: ALE/Pong-v5
  count: 8
algorithm:
  name: impala
  actors: 4
network:
  memory: lstm
  memory_size: 256
  previous_action: true
  previous_reward: true
optimizer:
  clip_norm: 0.0625
run:
  steps: 10_000_000
  eval_every: 250_000
  eval_episodes: 4
  log_every: 10_000
