env:
  id: LunarLander-v3
algorithm:
  name: ppo
run:
  steps: 750_000
  eval_episodes: 20
