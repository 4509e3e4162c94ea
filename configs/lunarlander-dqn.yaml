env:
  id: LunarLander-v3
algorithm:
  name: dqn
  rollout_steps: 32
  updates_per_step: 0.5
run:
  steps: 99_900
  eval_episodes: 20
