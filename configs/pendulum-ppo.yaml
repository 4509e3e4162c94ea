env:
  id: Pendulum-v1
  backend: graph
algorithm:
  name: ppo
  gamma: 0.95
run:
  steps: 100_000
  eval_episodes: 20
