env:
  id: Acrobot-v1
  backend: graph
algorithm:
  name: a2c
run:
  steps: 499_000
  eval_episodes: 50
