# A starting point: this has not been shown to learn.
env:
  id: ALE/Pong-v5
algorithm:
  name: a2c
  value_weight: 0.25
run:
  steps: 10_000_000
  eval_every: 250_000
  eval_episodes: 4
  log_every: 10_000
