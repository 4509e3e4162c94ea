env:
  id: CartPole-v1
algorithm:
  name: ppo
run:
  steps: 60_000
  eval_episodes: 20
