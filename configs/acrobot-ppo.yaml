env:
  id: Acrobot-v1
  backend: graph
algorithm:
  name: ppo
  entropy_weight: 0.01
run:
  steps: 995_000
  eval_episodes: 50
