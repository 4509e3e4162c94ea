# The path is relative to the working directory, so train from the root of the checkout.
env:
  id: examples/battery.py:Battery
  kwargs: {period: train}
eval_env:
  kwargs: {period: validation}
algorithm:
  name: ppo
run:
  steps: 50_000
  eval_episodes: 50
