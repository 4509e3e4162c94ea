# The path is relative to the working directory, so train from the root of the checkout.
env:
  id: examples/batteries.py:Batteries
  agent_index: true
algorithm:
  name: ppo
run:
  steps: 50_000
