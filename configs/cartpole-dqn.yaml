env:
  id: CartPole-v1
algorithm:
  name: dqn
  updates_per_step: 1
run:
  steps: 49_900
  eval_episodes: 20
