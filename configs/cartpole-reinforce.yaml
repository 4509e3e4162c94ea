env:
  id: CartPole-v1
algorithm:
  name: reinforce
run:
  steps: 200_000
  eval_episodes: 20
