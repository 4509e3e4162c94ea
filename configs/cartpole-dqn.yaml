env:
  id: CartPole-v1
algorithm:
  name: dqn
run:
  steps: 49_900
  eval_episodes: 20
